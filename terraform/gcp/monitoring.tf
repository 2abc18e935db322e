locals {
  metric_prefix = replace(var.name, "-", "_")
  services      = join(" OR ", [for name in keys(local.functions) : "\"${var.name}-${name}\""])
  own_logs      = "resource.type=\"cloud_run_revision\" AND resource.labels.service_name=(${local.services})"

  # Three ticks in a row may fail, and the fourth may take all of its time.
  silent_minutes = 3 * var.tick_minutes + 5
}

# Cloud Logging either counts lines or gathers their values into a distribution; it has no gauges.
resource "google_logging_metric" "metric" {
  for_each = local.build.metrics

  project          = var.project
  name             = "${local.metric_prefix}_${trimprefix(each.key, "glowplug_")}"
  description      = each.value.help
  filter           = "${local.own_logs} AND jsonPayload.message=\"metric\" AND jsonPayload.metric=\"${each.key}\""
  value_extractor  = each.value.counts_lines ? null : "EXTRACT(jsonPayload.value)"
  label_extractors = { for label in each.value.labels : label => "EXTRACT(jsonPayload.labels.${label})" }

  metric_descriptor {
    metric_kind = "DELTA"
    value_type  = each.value.counts_lines ? "INT64" : "DISTRIBUTION"

    dynamic "labels" {
      for_each = each.value.labels

      content {
        key = labels.value
      }
    }
  }

  dynamic "bucket_options" {
    for_each = each.value.counts_lines ? [] : [1]

    content {
      exponential_buckets {
        scale              = 1
        growth_factor      = 1.5
        num_finite_buckets = 28 # Up to a day's seconds.
      }
    }
  }

  depends_on = [google_project_service.this]
}

resource "google_logging_metric" "ticks" {
  project     = var.project
  name        = "${local.metric_prefix}_ticks_succeeded_total"
  description = "Scheduled ticks that succeeded."
  filter      = "${local.own_logs} AND jsonPayload.message=\"${local.build.tick_succeeded}\""

  depends_on = [google_project_service.this]
}

resource "google_monitoring_alert_policy" "ticks" {
  project               = var.project
  display_name          = "${var.name}: ticks have stopped"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = "No tick has succeeded for ${local.silent_minutes} minutes"

    # A metric-absence condition would stay quiet if no tick had ever succeeded.
    condition_prometheus_query_language {
      query                     = "(sum(increase(logging_googleapis_com:user_${google_logging_metric.ticks.name}{monitored_resource=\"cloud_run_revision\"}[${local.silent_minutes}m])) or vector(0)) == 0"
      duration                  = "600s"
      evaluation_interval       = "60s"
      disable_metric_validation = true # A new metric takes minutes to appear.
    }
  }

  documentation {
    content = "Read the log of the function ${var.name}-tick, and run `glowplug doctor`."
  }

  depends_on = [google_cloud_scheduler_job.tick]
}

resource "google_monitoring_alert_policy" "dead_letters" {
  project               = var.project
  display_name          = "${var.name}: dead letters"
  combiner              = "OR"
  notification_channels = var.notification_channels

  conditions {
    display_name = "Glowplug gave up on messages"

    condition_threshold {
      filter          = "resource.type=\"pubsub_subscription\" AND resource.labels.subscription_id=\"${google_pubsub_subscription.dead.name}\" AND metric.type=\"pubsub.googleapis.com/subscription/num_undelivered_messages\""
      comparison      = "COMPARISON_GT"
      threshold_value = 0
      duration        = "0s"

      aggregations {
        alignment_period   = "300s"
        per_series_aligner = "ALIGN_MAX"
      }
    }
  }

  documentation {
    content = "A tick makes up for them. Find the cause in the functions' logs, then empty the subscription ${google_pubsub_subscription.dead.name}."
  }
}
