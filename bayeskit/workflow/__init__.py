"""Verbs that serve any fit."""
