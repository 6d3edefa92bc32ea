"""What `calibrate` has measured of each judge, kept so that reports can show it beside the judge's verdicts."""

from contextlib import suppress

from pydantic import ValidationError

from skilljudge.core.config import STATE_FOLDER, Config
from skilljudge.core.files.write import write_whole
from skilljudge.core.results.cache import digest
from skilljudge.core.results.records import FORMAT_VERSION, Calibration

_FOLDER = "calibrations"


class SavedCalibration(Calibration):
    fingerprint: str  # of the judge as it was measured: model, templates, thresholds and votes


def save_calibration(config: Config, calibration: SavedCalibration, labels_identity: str) -> None:
    """It replaces what was saved for the same judge and labels."""
    name = digest(calibration.judge, calibration.fingerprint, labels_identity)[:16]
    write_whole(config.state_folder() / _FOLDER / f"{name}.json", calibration.model_dump_json(indent=1) + "\n")


def saved_calibrations(config: Config, judge_name: str) -> list[SavedCalibration]:
    """Those of every version of this judge, oldest first. `pipeline.calibrate` tells which still hold."""
    found = []
    for file in (config.root / STATE_FOLDER / _FOLDER).glob("*.json"):
        with suppress(ValidationError, OSError):  # a damaged one is as good as none, and `calibrate` makes another
            found.append(SavedCalibration.model_validate_json(file.read_bytes()))
    readable = (saved for saved in found if saved.judge == judge_name and saved.format_version <= FORMAT_VERSION)
    return sorted(readable, key=lambda saved: saved.date)
