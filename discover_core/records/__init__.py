"""The types that the rest of the package passes around. They hold data, and know nothing of files or methods."""

from discover_core.records.alignment import Alignment
from discover_core.records.chain import Chain
from discover_core.records.hits import CONFIDENT, Domain, Hit, Outline, Result
from discover_core.records.model import Model
from discover_core.records.query import Query

__all__ = ["CONFIDENT", "Alignment", "Chain", "Domain", "Hit", "Model", "Outline", "Query", "Result"]
