"""The dashboard's routes. It only reads, and serves every asset itself."""

from datetime import datetime
from importlib.resources import files
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import FileResponse, HTMLResponse
from fastapi.staticfiles import StaticFiles
from fastapi.templating import Jinja2Templates

from dashboards.overview import read_overview

HERE = Path(__file__).parent
# Plotly styles its charts inline.
CONTENT_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"


def create_app(address: str | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    # Another site's page could otherwise reach loopback under a name of its own.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.mount("/static", StaticFiles(directory=HERE / "static"))
    templates = Jinja2Templates(directory=HERE / "templates")
    templates.env.autoescape = True
    templates.env.filters["moment"] = lambda seconds: f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M}"

    @app.get("/", response_class=HTMLResponse)
    def overview(request: Request) -> HTMLResponse:
        context = {"overview": read_overview(address)}
        headers = {"Content-Security-Policy": CONTENT_POLICY}
        return templates.TemplateResponse(request, "overview.html", context, headers=headers)

    @app.get("/plotly.js")
    def plotly() -> FileResponse:
        return FileResponse(str(files("plotly") / "package_data" / "plotly.min.js"), media_type="text/javascript")

    @app.get("/health")
    def health() -> dict[str, str]:
        return {"status": "ok"}

    return app
