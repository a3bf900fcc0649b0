// Package monitoring tests the dashboard and the alert rules on a real Prometheus,
// and the channel to a real Alertmanager. Its tests need the build tag interop.
package monitoring
