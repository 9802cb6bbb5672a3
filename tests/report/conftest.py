import pytest


@pytest.fixture
def visit(page):
    """Opens a folder's report, and afterwards checks that nothing went wrong or was fetched."""
    opened = set()

    def open_report(folder):
        page.goto((folder / "report.html").as_uri())
        opened.update(path.as_uri() for path in folder.rglob("report.html"))
        assert page.locator("script, img, style:not(head > style)").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert "nan" not in page.locator("main").inner_text().lower().replace("%", " ").split()
        return page

    yield open_report
    assert page.errors == []
    assert {address.partition("#")[0] for address in page.requested if not address.startswith("data:")} <= opened


@pytest.fixture(scope="session")
def hostile():
    return ["<script>alert(1)</script>", "</style><img src=x>", '"\'><b &amp; onclick="x']
