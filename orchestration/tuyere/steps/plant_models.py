"""The step that builds the plant's own dbt models and seeds."""

import logging
from typing import Any

from tuyere.steps.options import StepResult
from tuyere_warehouse.dbt_support.plant_project import PACKAGE_NAME, list_plant_files, locate_error
from tuyere_warehouse.dbt_support.runner import invoke_dbt
from tuyere_warehouse.errors import TuyereError
from tuyere_warehouse.paths import PlantPaths


def build_plant_models(paths: PlantPaths) -> tuple[StepResult, list[Any], list[str]]:
    """Return the summary, dbt's result for each node, and the errors, which never fail the run."""
    results, errors = [], []
    if list_plant_files(paths):
        logging.getLogger("tuyere").debug("Building the plant's models")
        try:
            selection = "--select", f"package:{PACKAGE_NAME}"
            results = invoke_dbt(paths, "build", *selection, include_plant_files=True)
        except TuyereError as error:
            errors.append(locate_error(paths, str(error)))
        except OSError as error:
            errors.append(str(error))
    built_count = 0
    for result in results:
        node, message = result.node, result.message or ""
        if result.status == "error":
            errors.append(locate_error(paths, message, node.original_file_path))
        elif result.status == "fail":
            errors.append(f"{node.original_file_path}: Test {node.name} failed. {message}")
        built_count += result.status == "success" and node.resource_type in ("model", "seed")
    lines = [f"Built {built_count} of the plant's models and seeds."] if results else []
    return StepResult(lines, {"errors": len(errors)}), results, errors
