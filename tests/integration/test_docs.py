import re
from pathlib import Path

import pytest

from tuyere_warehouse.storage import published

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_documented_queries_return_rows(demo):
    page = (ROOT / "docs/warehouse.md").read_text("utf-8")
    queries = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert len(queries) == 10
    with published.connect_warehouse(demo.paths) as db:
        for query in queries:
            assert db.sql(query).pl().height, query


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in list_anchors(target), anchor


def test_tests_cited_in_docs_exist():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/papers.md").read_text("utf-8")))
    code = "".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    assert named and named <= set(re.findall(r"def (test_\w+)", code))
