"""Where the local judge's model is kept, and how it gets there."""

import logging
import shutil
import sys
from pathlib import Path
from typing import Any

from filelock import FileLock

from skilljudge.core.config import Config, data_folder
from skilljudge.core.errors import FatalError
from skilljudge.core.results.cache import digest

log = logging.getLogger(__name__)

DEFAULT_MODEL = "google/flan-t5-base"
PREPARE_COMMAND = "python -m skilljudge.judge.local"

_REVISIONS = {DEFAULT_MODEL: "7bcac572ce56db69c1ea7c8af255c5d7c9672fc2"}  # the weights that were measured
_CHECKPOINT_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_PREPARED_FILES = ("config.json", "tokenizer.json", "model.bin")
_LAYOUT = 1  # of a prepared folder; raise it when `convert` writes something else


class ModelStore:
    """A model named on the hub, or a folder that holds its checkpoint. Converted once, then read with no network."""

    def __init__(self, config: Config) -> None:
        self.name = config.judging.local_model or DEFAULT_MODEL
        given = config.root / Path(self.name).expanduser()
        self._checkpoint = given if given.is_dir() else None
        self.identity = _folder_identity(given) if self._checkpoint else self.name.replace("/", "--")
        self.folder = data_folder() / "models" / f"{self.identity}-int8-v{_LAYOUT}"

    @property
    def prepared(self) -> bool:
        return all((self.folder / name).is_file() for name in _PREPARED_FILES)

    def prepare(self) -> Path:
        """The folder of the converted model. Several processes may ask at once: one does the work."""
        if not self.prepared:
            try:
                self.folder.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(self._beside("lock")):
                    if not self.prepared:
                        self._convert(self._checkpoint or self._download())
                        shutil.rmtree(self._beside("download"), ignore_errors=True)
            except OSError as error:
                raise FatalError(
                    f"the local judge's model could not be written to {self.folder.parent}: {error.strerror or error}. "
                    "Set SKILLJUDGE_DATA to a folder with 1.5 GB free."
                ) from error
        return self.folder

    def _beside(self, suffix: str) -> Path:
        return self.folder.with_name(f"{self.folder.name}.{suffix}")

    def _download(self) -> Path:
        from huggingface_hub import hf_hub_download
        from tqdm import tqdm

        class Bar(tqdm):  # type: ignore[type-arg]
            def __init__(self, *args: Any, **options: Any) -> None:
                # The hub's own bar is silent in a log, where a first run would then seem to hang.
                options |= {"disable": not fetching.endswith(".safetensors"), "desc": fetching}
                options["mininterval"] = 0.2 if sys.stderr.isatty() else 15
                super().__init__(*args, **options)

        log.info("Fetching the local judge's model, %s, from huggingface.co. This happens once.", self.name)
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        folder = self._beside("download")
        try:
            for fetching in _CHECKPOINT_FILES:
                hf_hub_download(
                    self.name, fetching, revision=_REVISIONS.get(self.name), local_dir=folder, tqdm_class=Bar
                )
        except Exception as error:  # the hub client raises its own errors, its HTTP library's and its storage's
            cause = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
            raise FatalError(
                f"the local judge's model {self.name} could not be downloaded ({cause}). Check the name and the "
                "network and run again, set `local_model` under [judging] to a folder that holds the model, "
                "or choose another --judge."
            ) from error
        return folder

    def _convert(self, checkpoint: Path) -> None:
        from skilljudge.judge.local.convert import convert

        if missing := [name for name in _CHECKPOINT_FILES if not (checkpoint / name).is_file()]:
            raise FatalError(f"the local judge's model {self.name} has no {', '.join(missing)}.")
        log.info("Preparing the local judge's model in %s.", self.folder)
        partial = self._beside("partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            convert(checkpoint, partial)
        except OSError:
            raise
        except Exception as error:  # tokenizers and safetensors report a damaged file as a bare Exception
            shutil.rmtree(self._beside("download"), ignore_errors=True)
            raise FatalError(f"{self.name} cannot serve as the local judge: {error}.") from error
        else:
            shutil.rmtree(self.folder, ignore_errors=True)
            partial.rename(self.folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _folder_identity(folder: Path) -> str:
    stats = [(folder / name).stat() for name in _CHECKPOINT_FILES if (folder / name).is_file()]
    return f"{folder.resolve().name}-{digest(folder.resolve(), [(s.st_size, s.st_mtime_ns) for s in stats])[:12]}"
