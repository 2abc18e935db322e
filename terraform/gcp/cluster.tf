data "google_container_cluster" "this" {
  project  = var.project
  name     = var.cluster.name
  location = var.cluster.location
}

locals {
  gke = data.google_container_cluster.this
  dns = try(local.gke.control_plane_endpoints_config[0].dns_endpoint_config[0], null)

  has_ip_endpoints = try(local.gke.control_plane_endpoints_config[0].ip_endpoints_config[0].enabled, true)
  is_open_by_ip = (
    local.has_ip_endpoints
    && !try(local.gke.private_cluster_config[0].enable_private_endpoint, false)
    && alltrue([
      for networks in local.gke.master_authorized_networks_config :
      networks.gcp_public_cidrs_access_enabled || contains(networks.cidr_blocks[*].cidr_block, "0.0.0.0/0")
    ])
  )

  # The ways in, best first. None is left if the functions cannot reach the cluster.
  endpoints = compact([
    var.vpc != null && local.has_ip_endpoints ? try(local.gke.private_cluster_config[0].private_endpoint, "") : "",
    try(local.dns.allow_external_traffic, false) ? local.dns.endpoint : "",
    local.is_open_by_ip ? local.gke.endpoint : "",
  ])
}

# It lets the functions connect, and gives no permission inside a cluster: terraform/cluster does that.
resource "google_project_iam_member" "connect" {
  for_each = google_service_account.function

  project = var.project
  role    = "roles/container.clusterViewer"
  member  = each.value.member
}
