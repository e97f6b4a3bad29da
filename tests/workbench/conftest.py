import re
from html import unescape

import pytest
from starlette.testclient import TestClient

from fourfold.workbench.server import application
from fourfold.workbench.workbench import Workbench

HOST = "127.0.0.1:1"


class Tab:
    """What a page of the workbench asks of its server, without a browser or a socket."""

    def __init__(self, folder, workbench=None):
        self.workbench = workbench or Workbench(folder / "study.toml", 1)
        served = application(self.workbench, folder / "site", HOST, "token")
        self.client = TestClient(served, f"http://{HOST}", headers={"origin": f"http://{HOST}"})
        self.url = str(self.client.get("/token/").url)
        self.load()

    def load(self):
        self.page = self.client.get(self.url).text
        self.version = re.search(r'data-version="(\w+)"', self.page)[1]

    def post(self, action, **keys):
        return self.client.post(f"{self.url}do/{action}", json=keys)

    def ask(self, action, **keys):
        response = self.post(action, **keys)
        assert response.status_code == 200, response.text
        return response.text

    def offers(self, anchor, ruling):
        """Each offer's formulas, the findings that it sets aside and the groups that it leaves."""
        page = self.ask("offers", finding=anchor, ruling=ruling, name="the lab")
        found = re.findall(
            r'value="(.*?)".*?set-aside="(-?\d+)" data-left="(\d+)"', page, re.DOTALL
        )
        return [(unescape(x), int(y), int(z)) for x, y, z in found]

    def decide(self, formulas, note="", name="the lab"):
        return self.ask("decide", formulas=formulas, name=name, note=note, version=self.version)

    def figure(self, name):
        found = re.search(rf'id="{name}">([\d,]+)', self.page)
        return int(found[1].replace(",", "")) if found else 0


@pytest.fixture(scope="session")
def open_tab():
    return Tab
