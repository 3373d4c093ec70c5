"""The HTTP interface of a `Workspace`. Requests name items by identifier, and never by path."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

import anyio
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, field_validator
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from colorops.batch.corrections import Verdict
from colorops.errors import format_error
from colorops.review.catalog import Result
from colorops.review.document import build_document
from colorops.review.editing import Fraction, StepEdit, StrokeEdit
from colorops.review.gallery import MAX_THUMBNAIL_SIZE, encode_region
from colorops.review.images import ImageSource, encode_for_display
from colorops.review.presentation import Json, encode_json
from colorops.review.references import MAX_UPLOAD_BYTES
from colorops.review.workspace import Workspace

MAX_JSON_BYTES = 8 * 2**20
_EDITS = TypeAdapter(dict[str, StepEdit])


class ImageQuery(BaseModel):
    size: int = Field(2048, ge=16, le=8192)
    box: tuple[Fraction, Fraction, Fraction, Fraction] | None = None

    @field_validator("box", mode="before")
    @classmethod
    def split_box(cls, text: str) -> list[str]:
        return text.split(",")


class VerdictBody(BaseModel):
    verdict: Verdict | None


class SelectionBody(BaseModel):
    ids: list[str]
    replace: list[str] = []


class SearchBody(BaseModel):
    step: str
    stroke: StrokeEdit


class Api:
    """Each handler runs in a thread, and returns JSON, a JPEG or a response."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def create_routes(self) -> list[Route]:
        # Thumbnails queue apart, so that they delay neither a preview nor an edit.
        sizes = {"render": 1, "thumbnails": 2, "images": 2, "general": 8}
        pools = {name: anyio.Semaphore(size) for name, size in sizes.items()}

        def create_route(
            method: str, path: str, handler: Callable[..., Any], pool: str = "general", limit: int = MAX_JSON_BYTES
        ) -> Route:
            return Route(path, _create_endpoint(handler, pools[pool]), methods=[method], max_body_size=limit)

        item = "/api/items/{id}"
        return [
            create_route("GET", "/", self.get_page),
            create_route("GET", "/api/batch", self.get_batch),
            create_route("POST", "/api/save", self.save),
            create_route("GET", "/api/search", self.get_search),
            create_route("DELETE", "/api/search", self.cancel_search),
            create_route("POST", "/api/carry", self.carry_stroke),
            create_route("GET", item, self.get_details),
            create_route("GET", f"{item}/editor", self.get_editor),
            create_route("PUT", f"{item}/edits", self.put_edits),
            create_route("PUT", f"{item}/verdict", self.put_verdict),
            create_route("POST", f"{item}/search", self.start_search),
            create_route("POST", f"{item}/references", self.add_reference, limit=MAX_UPLOAD_BYTES),
            create_route("GET", f"{item}/references/{{image}}", self.get_reference, "thumbnails"),
            create_route("GET", f"{item}/auxiliary/{{image}}", self.get_auxiliary_image, "thumbnails"),
            create_route("GET", f"{item}/thumbnail", self.get_thumbnail, "thumbnails"),
            create_route("GET", f"{item}/preview", self.get_preview, "render"),
            create_route("GET", f"{item}/look", self.get_look, "render"),
            create_route("GET", f"{item}/{{side}}", self.get_image, "images"),
        ]

    def get_page(self, request: Request, body: bytes) -> Response:
        return HTMLResponse(build_document(None) + "</body>\n</html>\n", headers={"Cache-Control": "no-store"})

    def get_batch(self, request: Request, body: bytes) -> Json:
        return self.workspace.describe_batch(TypeAdapter(int).validate_python(request.query_params.get("since", 0)))

    def get_details(self, request: Request, body: bytes) -> Json:
        return self.workspace.describe_result(self._get_result(request))

    def get_editor(self, request: Request, body: bytes) -> Json:
        return self.workspace.describe_editor(self._get_result(request))

    def put_edits(self, request: Request, body: bytes) -> None:
        self.workspace.write_edits(self._get_result(request), _EDITS.validate_json(body))

    def put_verdict(self, request: Request, body: bytes) -> None:
        self.workspace.set_verdict(self._get_result(request), VerdictBody.model_validate_json(body).verdict)

    def save(self, request: Request, body: bytes) -> Json:
        selection = SelectionBody.model_validate_json(body)
        retouched = self.workspace.save(list(map(self._find_result, selection.ids)), selection.replace)
        return {"retouchedIds": [result.id for result in retouched]}

    def get_thumbnail(self, request: Request, body: bytes) -> bytes:
        gallery = self.workspace.gallery
        return gallery.encode(gallery.get_source(self._get_result(request), "after"), MAX_THUMBNAIL_SIZE)

    def get_image(self, request: Request, body: bytes) -> bytes:
        sides: dict[str, Literal["before", "after"]] = {"before": "before", "after": "after"}
        gallery, query = self.workspace.gallery, ImageQuery.model_validate(dict(request.query_params))
        source = gallery.get_source(self._get_result(request), _look_up(sides, request.path_params["side"]))
        return gallery.encode(source, query.size, query.box)

    def get_preview(self, request: Request, body: bytes) -> Response:
        query = ImageQuery.model_validate(dict(request.query_params))
        image = self.workspace.get_preview(self._get_result(request)).render(None if query.box else query.size)
        encoded = encode_region(image, query.size, query.box) if query.box else encode_for_display(image)
        return Response(encoded, media_type="image/jpeg", headers={"Cache-Control": "no-store"})

    def get_look(self, request: Request, body: bytes) -> Response:
        encoded = self.workspace.encode_look(self._get_result(request), request.query_params.get("step", ""))
        return Response(encoded, media_type="application/octet-stream", headers={"Cache-Control": "no-store"})

    def get_reference(self, request: Request, body: bytes) -> bytes:
        path = _look_up(self.workspace.list_references(self._get_result(request)), request.path_params["image"])
        return self.workspace.gallery.encode(ImageSource(path), MAX_THUMBNAIL_SIZE)

    def get_auxiliary_image(self, request: Request, body: bytes) -> bytes:
        path = _look_up(self.workspace.list_auxiliary_images(self._get_result(request)), request.path_params["image"])
        return self.workspace.gallery.encode(ImageSource(path), MAX_THUMBNAIL_SIZE)

    def add_reference(self, request: Request, body: bytes) -> Json:
        step, name = request.query_params.get("step", ""), request.query_params.get("name", "reference")
        return {"id": self.workspace.add_reference(self._get_result(request), step, name, body)}

    def start_search(self, request: Request, body: bytes) -> None:
        search = SearchBody.model_validate_json(body)
        self.workspace.start_search(self._get_result(request), search.step, search.stroke)

    def get_search(self, request: Request, body: bytes) -> Json | None:
        return self.workspace.search[0].describe() if self.workspace.search else None

    def cancel_search(self, request: Request, body: bytes) -> None:
        self.workspace.cancel_search()

    def carry_stroke(self, request: Request, body: bytes) -> None:
        self.workspace.carry_stroke(list(map(self._find_result, SelectionBody.model_validate_json(body).ids)))

    def _get_result(self, request: Request) -> Result:
        return self._find_result(request.path_params["id"])

    def _find_result(self, identifier: str) -> Result:
        return _look_up(self.workspace.catalog.results, identifier)


def _look_up[T](values: dict[str, T], identifier: str) -> T:
    if identifier not in values:
        raise HTTPException(404, "This batch has no such item.")
    return values[identifier]


def _create_endpoint(
    handler: Callable[[Request, bytes], Any], pool: anyio.Semaphore
) -> Callable[[Request], Awaitable[Response]]:
    async def handle_request(request: Request) -> Response:
        body = await request.body()
        try:
            async with pool:
                # The user may have scrolled on, or made a newer stroke, while this request was queued.
                if request.method == "GET" and await request.is_disconnected():
                    return Response(status_code=204)
                value = await anyio.to_thread.run_sync(handler, request, body)
        except HTTPException:
            raise
        except ValidationError as error:
            first = error.errors()[0]
            return _create_json_response({"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 400)
        except Exception as error:
            return _create_json_response({"error": format_error(error)}, 422)
        if isinstance(value, bytes):  # the URL has the file's version
            return Response(value, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=600"})
        return value if isinstance(value, Response) else _create_json_response(value)

    return handle_request


def _create_json_response(value: object, status: int = 200) -> Response:
    return Response(encode_json(value), status, {"Cache-Control": "no-store"}, "application/json")
