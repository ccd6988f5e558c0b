import re
from pathlib import Path

from hashkin.recipes import SETTINGS
from hashkin.service import console

STATIC = Path(console.__file__).with_name("static")


def test_every_file_is_served_under_the_policy_and_revalidated(http):
    for path in ["/", *(f"/static/{file.name}" for file in STATIC.iterdir())]:
        response = http.get(path)
        assert response.status_code == 200
        assert response.headers["cache-control"] == "no-cache"
        assert response.headers["content-security-policy"].startswith("default-src 'self'")


def test_every_method_is_offered():
    (listed,) = re.findall(r"const METHODS = \[(.*?)\]", (STATIC / "models.js").read_text(), re.S)
    assert re.findall(r'"(.*?)"', listed) == list(SETTINGS)
