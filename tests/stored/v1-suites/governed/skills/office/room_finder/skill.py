from pathlib import Path
from typing import Any

from skillware.core.base_skill import BaseSkill

SEATS = {"R-1007": 4, "R-2041": 8, "R-3100": 20}


class RoomFinder(BaseSkill):
    @property
    def manifest(self) -> dict[str, Any]:
        return self.load_manifest_from_dir(Path(__file__).parent)

    def execute(self, params: dict[str, Any]) -> dict[str, Any]:
        return {"rooms": [{"id": room, "seats": seats} for room, seats in SEATS.items() if seats >= params["people"]]}
