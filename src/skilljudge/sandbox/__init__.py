"""Workspaces, process trees and confinement."""
