"""Files that releases up to 0.4.0 stored name this module. Nothing else imports it."""

from . import LabelAuditDisplay, TemperatureSearchDisplay  # noqa: F401
