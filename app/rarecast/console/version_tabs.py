"""What the tabs of a version have in common."""

from typing import Annotated, Any

from fastapi import Depends, Request, Response

from rarecast.api.dependencies import AnyKey, TheService, VersionNumber
from rarecast.console.access import page
from rarecast.registry import versions, views
from rarecast.registry.views import VersionView


class VersionPage:
    def __init__(
        self,
        request: Request,
        service: TheService,
        caller: AnyKey,
        name: str,
        number: VersionNumber,
    ) -> None:
        self._request, self.label = request, f"{name}:{number}"
        self.address = f"/console/models/{name}/versions/{number}"
        self.version: VersionView = views.version_view(service.db, name, number)
        self._is_live = views.model_view(service.db, name).aliases.get(versions.LIVE) == number

    def show(self, template: str, **values: Any) -> Response:
        tab = "" if template == "version" else f"/{template.replace('_', '-')}"
        return page(
            self._request, template, v=self.version, is_live=self._is_live, tab=tab, **values
        )


Tabs = Annotated[VersionPage, Depends()]
