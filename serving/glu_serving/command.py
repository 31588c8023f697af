"""The command behind both `glu-fast serve` and `python -m glu_serving`, and the flags that load a bundle."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .limits import Limits

if TYPE_CHECKING:
    from .classifier import Classifier

BundlePath = Annotated[Path, typer.Argument(metavar="BUNDLE", help="A folder that glu-fast export wrote.")]
Device = Annotated[str, typer.Option(metavar="NAME", help="cpu, cuda, cuda:N, or auto for CUDA where it works.")]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="CPU cores to use. All if left out.")]
Threshold = Annotated[
    list[str] | None,
    typer.Option(metavar="[LABEL=]X", help="Replace the threshold of all labels, or of one. May be repeated."),
]


def load(bundle: Path, device: str, threads: int | None, settings: list[str] | None) -> Classifier:
    """The classifier that those flags ask for."""
    from .bundle import Bundle
    from .classifier import Classifier
    from .thresholds import parse_thresholds

    content = Bundle.read(bundle)
    thresholds = parse_thresholds(settings, content.manifest.labels)
    return Classifier(content, device=device, thresholds=thresholds or None, threads=threads)


def serve(
    bundle: BundlePath,
    host: Annotated[str, typer.Option(help="The address to listen on; 0.0.0.0 is every interface.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    api_key: Annotated[
        str | None, typer.Option(metavar="KEY", help="Require this bearer token. Or set GLU_API_KEY.")
    ] = None,
    max_body: Annotated[int, typer.Option(min=1, metavar="BYTES", help="The largest request.")] = Limits.max_body,
    max_texts: Annotated[int, typer.Option(min=1, metavar="N", help="The most texts a request.")] = Limits.max_texts,
    max_queue: Annotated[int, typer.Option(min=1, metavar="N", help="The most texts that wait.")] = Limits.max_queue,
    workers: Annotated[
        int, typer.Option(min=0, metavar="N", help="Processes that share the cores; 0 is one for each core.")
    ] = 1,
    threshold: Threshold = None,
    device: Device = "auto",
    threads: Threads = None,
) -> None:
    """Serve a bundle over HTTP."""
    import os

    from . import server
    from .cores import core_count

    cores = threads or core_count()
    workers = workers or cores
    server.serve(
        load(bundle, device, max(1, cores // workers), threshold),
        workers=workers,
        host=host,
        port=port,
        api_key=os.environ.get("GLU_API_KEY") if api_key is None else api_key,  # Typer would ignore an empty one
        limits=Limits(max_body=max_body, max_texts=max_texts, max_queue=max_queue),
    )
