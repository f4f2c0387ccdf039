import unittest

import release_plan


class Manifests(unittest.TestCase):
    def test_every_member_is_needed(self) -> None:
        assert release_plan.is_manifest({"name": "a", "version": "1", "artifacts": []})
        assert not release_plan.is_manifest({"name": "a", "artifacts": []})
