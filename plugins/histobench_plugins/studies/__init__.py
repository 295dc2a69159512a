"""The papers' protocols. docs/studies.md describes them."""
