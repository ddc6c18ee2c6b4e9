"""Evaluators for LangChain and LangSmith whose numbers you can trust.

Names are imported on first use, so the command line and the pytest plugin start quickly.
`__init__.pyi` lists them, for this module and for type checkers alike.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
