resource "aws_sqs_queue" "handover" {
  name                       = "${var.name}-handover"
  visibility_timeout_seconds = local.functions.tick.timeout + 60
  message_retention_seconds  = 86400
  sqs_managed_sse_enabled    = true
  redrive_policy             = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead["handover"].arn, maxReceiveCount = 5 })
}

resource "aws_lambda_event_source_mapping" "handover" {
  event_source_arn        = aws_sqs_queue.handover.arn
  function_name           = aws_lambda_function.this["tick"].arn
  batch_size              = 10
  function_response_types = ["ReportBatchItemFailures"]

  scaling_config {
    maximum_concurrency = local.queue_instances
  }
}

# Lambda drops the 17th or so invocation in a row that a function causes through SQS, which would cut a
# long rollout short. Glowplug stops requeueing by itself once the work makes no progress.
resource "aws_lambda_function_recursion_config" "tick" {
  function_name  = aws_lambda_function.this["tick"].function_name
  recursive_loop = "Allow"
}

resource "aws_sqs_queue" "dead" {
  for_each = toset(["events", "handover"])

  name                      = "${var.name}-dead-${each.key}"
  message_retention_seconds = 14 * 86400
  sqs_managed_sse_enabled   = true
}

resource "aws_lambda_function_event_invoke_config" "event" {
  for_each = toset(["push", "audit"])

  function_name                = aws_lambda_function.this[each.key].function_name
  maximum_retry_attempts       = 2
  maximum_event_age_in_seconds = 3600

  destination_config {
    on_failure {
      destination = aws_sqs_queue.dead["events"].arn
    }
  }
}
