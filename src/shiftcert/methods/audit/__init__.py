"""Evidence from target labels that were drawn with known chances. See docs/audit.md."""
