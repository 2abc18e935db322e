locals {
  # tick hands over after this long. Its timeout leaves room to finish the step in hand.
  tick_seconds = 150

  # The holder of each capability's lease keeps an instance of tick busy. The other three are for the
  # schedule, and for the messages that only add their triggers to a lease.
  functions = {
    push  = { timeout = 60, concurrency = 4, instances = var.max_instances }
    audit = { timeout = 60, concurrency = 4, instances = var.max_instances }
    tick  = { timeout = local.tick_seconds + 90, concurrency = 1, instances = local.build.capabilities + 3 }
  }

  # Only the webhook is open to the internet, and it checks callers itself. Cloud Run checks the others'.
  is_public = { for name in keys(local.functions) : name => name == "push" && local.webhook }

  catalog_bucket = "${var.project}-${var.name}-catalogs"
}

resource "google_cloudfunctions2_function" "this" {
  for_each = local.functions

  project     = var.project
  location    = local.region
  name        = "${var.name}-${each.key}"
  description = "Glowplug's ${each.key} function for the cluster ${var.cluster.name}"

  build_config {
    runtime           = "python${replace(local.build.python, ".", "")}"
    entry_point       = each.key
    service_account   = google_service_account.build.name
    docker_repository = google_artifact_registry_repository.functions.id

    source {
      storage_source {
        bucket = google_storage_bucket.bundles.name
        object = google_storage_bucket_object.bundle[each.key].name
      }
    }
  }

  service_config {
    service_account_email            = google_service_account.function[each.key].email
    ingress_settings                 = local.is_public[each.key] ? "ALLOW_ALL" : "ALLOW_INTERNAL_ONLY"
    available_cpu                    = "1"
    available_memory                 = var.memory_mb % 1024 == 0 ? "${var.memory_mb / 1024}Gi" : "${var.memory_mb}Mi"
    timeout_seconds                  = each.value.timeout
    max_instance_count               = each.value.instances
    max_instance_request_concurrency = each.value.concurrency

    environment_variables = merge(
      {
        GLOWPLUG_NAMESPACE    = var.namespace
        GLOWPLUG_GKE_ENDPOINT = try(local.endpoints[0], "")
        GLOWPLUG_CLUSTER_CA   = local.gke.master_auth[0].cluster_ca_certificate
        GLOWPLUG_QUEUE        = "projects/${var.project}/topics/${google_pubsub_topic.handover.name}"
        GLOWPLUG_TICK_SECONDS = local.tick_seconds
        LOG_EXECUTION_ID      = "false" # Or the framework would rewrite Glowplug's log lines.
      },
      local.is_public[each.key] ? local.webhook_environment : { GLOWPLUG_AUTH = "platform" },
    )

    direct_vpc_egress = var.vpc == null ? null : "VPC_EGRESS_PRIVATE_RANGES_ONLY"

    dynamic "direct_vpc_network_interface" {
      for_each = var.vpc[*]

      content {
        network    = direct_vpc_network_interface.value.network
        subnetwork = direct_vpc_network_interface.value.subnetwork
      }
    }
  }

  lifecycle {
    precondition {
      condition     = length(local.endpoints) > 0
      error_message = "The functions cannot reach the cluster. Open its DNS endpoint (gcloud container clusters update --enable-dns-access), or set `vpc`."
    }
  }

  depends_on = [time_sleep.build_grants]
}

resource "google_service_account" "function" {
  for_each = local.functions

  project      = var.project
  account_id   = "${var.name}-${each.key}"
  display_name = "Glowplug's ${each.key} function"

  depends_on = [google_project_service.this]
}

# Pub/Sub and Cloud Scheduler call the functions as this account, which may do nothing else.
resource "google_service_account" "invoker" {
  project      = var.project
  account_id   = "${var.name}-invoker"
  display_name = "Calls Glowplug's functions"

  depends_on = [google_project_service.this]
}

resource "google_cloud_run_v2_service_iam_member" "invoker" {
  for_each = google_cloudfunctions2_function.this

  project  = var.project
  location = local.region
  name     = each.value.name
  role     = "roles/run.invoker"
  member   = google_service_account.invoker.member
}

# The catalogs can all be unpacked again, so the bucket may be destroyed with them in it.
resource "google_storage_bucket" "catalogs" {
  project                     = var.project
  name                        = local.catalog_bucket
  location                    = local.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  force_destroy               = true

  depends_on = [google_project_service.this]
}

resource "google_storage_bucket_iam_member" "catalogs" {
  for_each = google_service_account.function

  bucket = google_storage_bucket.catalogs.name
  role   = "roles/storage.objectUser"
  member = each.value.member
}
