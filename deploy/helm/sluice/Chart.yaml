apiVersion: v2
name: sluice
description: Sluice's consoles, gateways and deciders
type: application
version: 0.1.0
kubeVersion: ">=1.27.0-0"
