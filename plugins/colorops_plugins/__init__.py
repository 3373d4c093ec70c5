"""Plugins for photo editors, and their installer."""

from colorops_plugins.darktable import Darktable
from colorops_plugins.digikam import DigiKam
from colorops_plugins.gimp import Gimp
from colorops_plugins.host import Host, Machine
from colorops_plugins.hugin import Hugin
from colorops_plugins.lightroom import Lightroom

__all__ = ["HOSTS", "Machine"]

HOSTS: dict[str, Host] = {host.name: host for host in (Darktable(), Gimp(), Hugin(), DigiKam(), Lightroom())}
