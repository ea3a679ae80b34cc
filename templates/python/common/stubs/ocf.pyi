# Types for the parts of resource-agents' ocf.py that agents commonly use.

from collections.abc import Callable
from logging import Logger, LoggerAdapter
from typing import NoReturn

OCF_SUCCESS: int
OCF_ERR_GENERIC: int
OCF_ERR_ARGS: int
OCF_ERR_UNIMPLEMENTED: int
OCF_ERR_PERM: int
OCF_ERR_INSTALLED: int
OCF_ERR_CONFIGURED: int
OCF_NOT_RUNNING: int
OCF_RUNNING_MASTER: int
OCF_FAILED_MASTER: int

OCF_ACTION: str | None
OCF_RESOURCE_INSTANCE: str | None
logger: LoggerAdapter[Logger]

def get_parameter(name: str, default: str | None = ...) -> str | None: ...
def have_binary(name: str) -> bool: ...
def is_probe() -> bool: ...
def is_true(val: object) -> bool: ...
def ocf_exit_reason(msg: str) -> None: ...

class Agent:
    def __init__(
        self, name: str, shortdesc: str, longdesc: str, version: str = ..., ocf_version: str = ...
    ) -> None: ...
    def add_parameter(
        self,
        name: str,
        shortdesc: str = ...,
        longdesc: str = ...,
        content_type: str = ...,
        unique: bool = ...,
        required: bool = ...,
        default: str | None = ...,
    ) -> Agent: ...
    def add_action(
        self,
        name: str,
        timeout: int | None = ...,
        interval: int | None = ...,
        depth: int | None = ...,
        role: str | None = ...,
        handler: Callable[..., int] | None = ...,
    ) -> Agent: ...
    def run(self) -> NoReturn: ...
