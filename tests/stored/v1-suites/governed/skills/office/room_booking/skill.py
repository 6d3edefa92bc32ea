from pathlib import Path
from typing import Any

from skillware.core.base_skill import BaseSkill


class RoomBooking(BaseSkill):
    """It keeps no calendar, so running it changes nothing."""

    @property
    def manifest(self) -> dict[str, Any]:
        return self.load_manifest_from_dir(Path(__file__).parent)

    def execute(self, params: dict[str, Any]) -> dict[str, Any]:
        if params["action"] == "preview":
            return {"status": "preview", "price": 40}
        return {"status": "booked" if params.get("confirmed") else "needs_confirmation", "price": 40}
