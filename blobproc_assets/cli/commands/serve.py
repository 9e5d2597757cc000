"""The commands `up` and `serve`. The supervisor and the receiver each avoid the other's imports."""

from argparse import Namespace

from blobproc_assets.settings.model import Address, Settings


def start_services(_: Namespace, settings: Settings) -> None:
    from blobproc_assets.services.supervisor import supervise_services

    supervise_services(settings)


def start_receiver(_: Namespace, settings: Settings) -> None:
    from blobproc_assets.services.entry_points import serve_receiver
    from blobproc_assets.web.server import bind_socket

    serve_receiver(settings, bind_socket(Address.parse(settings.server.addr), "--addr"))
