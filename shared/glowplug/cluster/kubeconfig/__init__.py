"""Reads a kubeconfig as kubectl does.

The Python client for Kubernetes has its own loader, but that one can pick another cluster or user.
"""
