"""Running the TypeScript compiler on some files, for checks and for the snippets in skills."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from skilljudge.checks.code.programs import find_program, last_words, run_parser, scratch_project, version_of
from skilljudge.checks.code.report import Problem, broken
from skilljudge.checks.code.typescript import npm
from skilljudge.core.config import Config
from skilljudge.core.files.paths import real

PINNED = "7.1.2"
NAME_ERRORS = ("TS2304", "TS2552", "TS2503", "TS2582", "TS2593", "TS18004")
IMPORT_ERRORS = ("TS2307", "TS2882")
UNTYPED_IMPORT = "TS7016"

OPTIONS = {
    "strict": True,
    "noEmit": True,
    "skipLibCheck": True,
    "allowJs": True,
    "target": "ES2022",
    "module": "ESNext",
    "moduleResolution": "Bundler",
    "moduleDetection": "force",
    "jsx": "react-jsx",
    "esModuleInterop": True,
    "resolveJsonModule": True,
    "allowImportingTsExtensions": True,
    "lib": ["ESNext", "DOM", "DOM.Iterable"],
}
# What a bundler's own types would declare.
_AMBIENT = """\
declare module "*.module.css" { const classes: Record<string, string>; export default classes; }
declare module "*.module.scss" { const classes: Record<string, string>; export default classes; }
declare module "*.css";
declare module "*.scss";
declare module "*.svg";
declare module "*.png";
declare module "*.jpg";
interface ImportMetaEnv { readonly [name: string]: any }
interface ImportMeta { readonly env: ImportMetaEnv; readonly glob: any; readonly hot: any }
"""
_ERROR = re.compile(r"^(?:(?P<path>\S.*?)\((?P<line>\d+),\d+\): )?error (?P<code>TS\d+): (?P<message>.*)", re.M)
_NEEDS = {"next": re.compile(r"<style jsx|\bnext: \{"), "react": re.compile(r"\bReact\.")}


@dataclass(frozen=True)
class Compiler:
    program: Path
    version: str

    def run(
        self,
        files: Mapping[str, str | bytes],
        roots: Sequence[str],
        packages: npm.Installed | None,
        options: Mapping[str, Any],
        config: Config,
    ) -> list[Problem]:
        """The errors in `roots` and in what they import. With a syntax error anywhere, tsc gives no others."""
        types = [name for name in ("node", "next") if packages and {name, f"@types/{name}"} & packages.versions.keys()]
        settings = {"compilerOptions": {**OPTIONS, "types": types, **options}, "files": [*roots, "ambient~.d.ts"]}
        with scratch_project({**files, "tsconfig.json": orjson.dumps(settings), "ambient~.d.ts": _AMBIENT}) as folder:
            if packages:
                (folder.parent / "node_modules").symlink_to(packages.modules)
            done = run_parser([self.program, "--project", ".", "--pretty", "false"], folder, config)
        problems = [
            Problem(_portable(found["message"], folder), found["path"], int(found["line"] or 0), found["code"])
            for found in _ERROR.finditer(done.stdout)
        ]
        if ours := [problem for problem in problems if problem.path in (None, "tsconfig.json")]:
            raise broken(f"tsc {self.version} cannot check this project: {ours[0].message}")
        if done.exit_code and not problems:
            raise broken(f"tsc {self.version}: {last_words(done)}")
        return problems


def installed_compiler(config: Config) -> Compiler | None:
    """The one that the config names, the project's, or the one on the PATH."""
    if "tsc" in config.machine.tools:
        return _compiler(find_program("tsc", config, "npm install --global typescript"))
    found = filter(None, (shutil.which("tsc", path=config.root / "node_modules" / ".bin"), shutil.which("tsc")))
    # Before 5.0 there is no "Bundler" resolution.
    compilers = (_compiler(Path(path)) for path in found)
    return next((compiler for compiler in compilers if not re.match(r"[0-4]\.", compiler.version)), None)


def find_compiler(config: Config) -> Compiler:
    """Installs our pinned one if there is no other."""
    if compiler := installed_compiler(config):
        return compiler
    return _compiler(npm.install({"typescript": PINNED}, config, binaries=True).modules / "typescript" / "bin" / "tsc")


def implied_packages(files: Mapping[str, str]) -> set[str]:
    """Scaffolding that the code needs without importing it."""
    names = {name for name, sign in _NEEDS.items() if any(sign.search(text) for text in files.values())}
    return names | ({"react"} if any(path.endswith(".tsx") for path in files) else set())


def with_types(wanted: dict[str, str]) -> dict[str, str]:
    """The packages, and the types of Node and of the scaffolding among them."""
    wanted = {"react": "", **wanted} if "next" in wanted else wanted
    majors = {name: re.match(r"[\^~]?(\d+)|", wanted[name]) for name in npm.TYPES_APART if name in wanted}
    types = {npm.types_package(name): (major and major[1]) or "" for name, major in majors.items()}
    return {"@types/node": "", **types, **wanted}


def is_syntax_error(problem: Problem) -> bool:
    return bool(re.fullmatch(r"TS1\d{3}|TS17\d{3}|TS2657|TS2809", problem.code))


def _compiler(program: Path) -> Compiler:
    package = real(program).parent.parent
    if package.name != "typescript" or not (version := npm.version_in(package)):
        return Compiler(program, version_of(program))
    # From 7.0 on, `bin/tsc` only starts Node to start a native program.
    natives = [path for at in (package.parent, package / "node_modules") for path in at.glob("@typescript/*/lib/tsc")]
    is_the_one = len(natives) == 1 and npm.version_in(natives[0].parent.parent) == version
    return Compiler(natives[0] if is_the_one else program, version)


def _portable(message: str, folder: Path) -> str:
    """The message without this machine's paths."""
    return re.sub(r"[^\s\"'(]*/node_modules/", "", message.replace(f"{folder}/", ""))[:500]
