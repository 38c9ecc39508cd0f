"""The audit: which labels are wrong, what rechecks show, and a classifier that allows for it."""

# Files that releases up to 0.4.0 stored look for the class here.
from .label_audit import LabelAudit as LabelAudit
