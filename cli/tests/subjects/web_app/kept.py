"""An AG-UI app that keeps each thread on the server, and reads only the client's last message."""

import json

import shop

IN_MEMORY = {}


class Chat:
    ID = "threadId"

    def __init__(self, body, faults):
        self.body, self.faults, self.name = body, faults, body[self.ID]
        self.thread = {"messages": [], "seen": [], "asked": {}}

    def events(self):
        ids = {"threadId": self.name, "runId": self.body["runId"]}
        yield {"type": "RUN_STARTED", **ids}
        try:
            with shop.locked(self.name):
                self.load()
                yield from self.take_input()
                yield from self.go_on()
        except shop.TurnError as error:
            yield {"type": "RUN_ERROR", "message": str(error)}
            return
        schema = {"properties": {"approved": {}, "reason": {}}}
        interrupts = [
            {"id": id, "reason": "tool_call", "toolCallId": call["id"], "responseSchema": schema}
            for id, call in self.thread["asked"].items()
        ]
        outcome = (
            {"type": "interrupt", "interrupts": interrupts} if interrupts else {"type": "success"}
        )
        yield {"type": "RUN_FINISHED", **ids, "outcome": outcome}

    def load(self):
        stored = IN_MEMORY.get(self.name) if "in-memory" in self.faults else shop.load(self.name)
        self.thread = stored or self.thread

    def save(self):
        if "in-memory" in self.faults:
            IN_MEMORY[self.name] = self.thread
        else:
            shop.save(self.name, self.thread)

    def open_calls(self):
        messages = self.thread["messages"]
        answered = {message.get("tool_call_id") for message in messages}
        calls = [call for message in messages for call in message.get("tool_calls") or []]
        return [call for call in calls if call["id"] not in answered]

    def take_input(self):
        asked = self.thread["asked"]
        for call in self.open_calls():
            if call not in asked.values():
                yield self.close(call, shop.UNKNOWN)
        answers = self.body.get("resume", [])
        if any(answer["interruptId"] not in asked for answer in answers):
            raise shop.TurnError("That question is not open.")
        for answer in answers:
            call, payload = asked.pop(answer["interruptId"]), answer.get("payload", {})
            note = payload.get("reason", "")
            yield (
                self.act(call)
                if payload.get("approved")
                else self.close(call, shop.REJECTED + note)
            )
        last = self.body["messages"][-1]
        if last["role"] == "user" and last["id"] not in self.thread["seen"]:
            while asked:
                call = asked.popitem()[1]
                is_consent = "message-approves" in self.faults
                yield self.act(call) if is_consent else self.close(call, shop.REJECTED)
            self.thread["seen"].append(last["id"])
            self.thread["messages"].append({"role": "user", "content": last["content"]})
            self.save()

    def go_on(self):
        messages = self.thread["messages"]
        while not self.thread["asked"] and messages and messages[-1]["role"] != "assistant":
            message, id = shop.complete(messages, shop.SCHEMAS), shop.new_id()
            messages.append(message)
            calls = message.get("tool_calls") or []
            gated = [] if "never-asks" in self.faults else ["refund"]
            self.thread["asked"] = {
                shop.new_id(): it for it in calls if it["function"]["name"] in gated
            }
            self.save()
            if message.get("content"):
                yield {"type": "TEXT_MESSAGE_CHUNK", "messageId": id, "delta": message["content"]}
            for call in calls:
                name, ids = call["function"]["name"], {"toolCallId": call["id"]}
                yield {
                    "type": "TOOL_CALL_START",
                    **ids,
                    "toolCallName": name,
                    "parentMessageId": id,
                }
                yield {"type": "TOOL_CALL_ARGS", **ids, "delta": call["function"]["arguments"]}
                yield {"type": "TOOL_CALL_END", **ids}
                if name not in shop.SCHEMAS:
                    yield self.close(call, "Error: there is no such tool.")
                elif name not in gated:
                    yield self.act(call)

    def act(self, call):
        self.save()
        function = call["function"]
        return self.close(
            call, shop.run(function["name"], json.loads(function["arguments"]), self.faults)
        )

    def close(self, call, result):
        self.thread["messages"].append(
            {"role": "tool", "tool_call_id": call["id"], "content": result}
        )
        self.save()
        ids = {"messageId": shop.new_id(), "toolCallId": call["id"]}
        return {"type": "TOOL_CALL_RESULT", **ids, "content": result}
