"""`backup` and `restore`, without the cost of a process."""

from cqnode.node.backup import restoring, saving
from cqnode.node.home import Home
from cqnode.node.settings import load_settings


def _opened(folder):
    home = Home(folder)
    return home, load_settings(home.config, {}, {})[0]


async def back_up(folder, name=None):
    file = folder.parent / f"{name or folder.name}.zip"
    await saving.back_up(*_opened(folder), file)
    return file


async def restore_into(folder, file, overwrite=False):
    return await restoring.restore(*_opened(folder), file, overwrite)
