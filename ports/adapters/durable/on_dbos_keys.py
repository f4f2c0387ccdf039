"""The DBOS adapter, with tools whose service honours their idempotency keys."""

import os

from on_dbos import App
from shared.wire import Json, serve


class KeyedApp(App):
    def __init__(self, params: Json) -> None:
        super().__init__(params)
        self.greeting["features"].append("idempotent-tools")
        self.greeting["idempotentTools"] = [spec["name"] for spec in params["tools"]]


if __name__ == "__main__":
    serve(KeyedApp)
    os._exit(0)  # The workflows wait for further messages.
