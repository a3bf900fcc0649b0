// Package kubernetes installs the Helm chart on a real kube-apiserver, and runs the commands of its pods as
// plain processes. There is no kubelet, scheduler or container. Its tests need the build tag interop.
package kubernetes
