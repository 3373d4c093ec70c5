"""Reviewing results: the static page (`page`) and the local web app (`server`), which share `frontend`."""
