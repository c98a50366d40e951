"""The plant's own dbt models and seeds, as a package inside a copy of Tuyere's dbt project.

Tuyere's own models are built from the project alone, so an error in a plant's file cannot stop
them. The copy is under data/work, so dbt writes nothing where Tuyere is installed.
"""

import difflib
import hashlib
import re
import shutil
from pathlib import Path

from tuyere_warehouse.dbt_support.project import read_project_files
from tuyere_warehouse.paths import PlantPaths

PACKAGE_NAME = "plant"
"""macros/finish_build.sql uses this name too."""
_DIRECTORIES = ("models", "seeds", "macros", "tests")
_SUFFIXES = {".sql", ".py", ".yml", ".yaml", ".md", ".csv"}
_PACKAGE_PROJECT_FILE = f"""\
name: {PACKAGE_NAME}
models: {{+persist_docs: {{relation: true, columns: true}}}}
seeds: {{+persist_docs: {{relation: true, columns: true}}}}
"""


def list_plant_files(paths: PlantPaths) -> list[Path]:
    """Return the plant's dbt files, without hidden files and the lock files of editors."""
    return sorted(
        path
        for directory in _DIRECTORIES
        for path in (paths.root / directory).rglob("*")
        if path.suffix.lower() in _SUFFIXES
        and path.is_file()
        and not any(part.startswith((".", "~", "#")) for part in path.relative_to(paths.root).parts)
    )


def has_plant_relations(paths: PlantPaths) -> bool:
    """Return whether any of the plant's files defines a model or a seed."""
    suffixes = {"models": (".sql", ".py"), "seeds": (".csv",)}
    return any(
        path.suffix.lower() in suffixes.get(path.relative_to(paths.root).parts[0], ())
        for path in list_plant_files(paths)
    )


def hash_plant_files(paths: PlantPaths) -> str:
    digest = hashlib.sha256()
    for path in list_plant_files(paths):
        digest.update(bytes(path) + path.read_bytes())
    return digest.hexdigest()[:16]


def write_combined_project(paths: PlantPaths, directory: Path) -> None:
    """Write the project and the plant's package to `directory`. dbt's own output there is kept."""
    files = {Path(name): content for name, content in read_project_files().items()}
    files[Path("packages.yml")] = f"packages: [{{local: {PACKAGE_NAME}}}]".encode()
    package_files = {Path("dbt_project.yml"): _PACKAGE_PROJECT_FILE.encode()}
    for path in list_plant_files(paths):
        # dbt does not expect the byte order mark that Windows editors write.
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        package_files[path.relative_to(paths.root)] = content
    # The second copy is what `dbt deps` would install from the first.
    for package_directory in (Path(PACKAGE_NAME), Path("dbt_packages", PACKAGE_NAME)):
        files |= {package_directory / name: content for name, content in package_files.items()}
    for name in (*_DIRECTORIES, PACKAGE_NAME, "dbt_packages"):
        shutil.rmtree(directory / name, ignore_errors=True)
    for relative_path, content in files.items():
        (directory / relative_path).parent.mkdir(parents=True, exist_ok=True)
        (directory / relative_path).write_bytes(content)


def locate_error(paths: PlantPaths, message: str, file_name: str | None = None) -> str:
    """Return dbt's `message` on one line, after the plant's file and line that it concerns.

    DuckDB numbers the lines of the compiled statement, so its excerpt is matched to the source.
    """
    names = [path.relative_to(paths.root).as_posix() for path in list_plant_files(paths)]
    mentioned = (name for name in names if name.partition("/")[2] in message.replace("\\", "/"))
    file_name = file_name or max(mentioned, key=len, default=None)
    text = " ".join(re.split(r"\n\s*LINE \d+:", message)[0].split())
    if file_name is None:
        return text
    lines = (paths.root / file_name).read_text("utf-8-sig", errors="replace").splitlines()
    return f"{file_name}:{_find_error_line(lines, message)}: {text}"


def _find_error_line(lines: list[str], message: str) -> int:
    if excerpt := re.search(r"LINE \d+:(.*)", message):
        source = [line.strip() for line in lines]
        if matches := difflib.get_close_matches(excerpt[1].strip(" ."), source, 1, 0.6):
            return source.index(matches[0]) + 1
    if number := re.search(r"\b[Ll]ine:? (\d+)", message):
        return int(number[1])
    for token in reversed(re.findall(r"""['"]([^'"\s]+)['"]""", message.partition("LINE")[0])):
        for index, line in enumerate(lines):
            if token in line:
                return index + 1
    return max(len(lines), 1) if excerpt else 1
