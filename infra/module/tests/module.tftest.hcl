# Plans against a mock provider, so these need no account. They use the stand-ins in
# tests/functions, so that adding or deleting a real function changes nothing here.
mock_provider "aws" {
  mock_data "aws_caller_identity" {
    defaults = { account_id = "123456789012" }
  }
  mock_data "aws_partition" {
    defaults = { partition = "aws", dns_suffix = "amazonaws.com" }
  }
  mock_data "aws_region" {
    defaults = { region = "ap-southeast-2" }
  }

  # OpenTofu invents values at plan time, and the provider refuses those that are not ARNs.
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::123456789012:role/mock" }
  }
  mock_resource "aws_lambda_function" {
    defaults = { arn = "arn:aws:lambda:ap-southeast-2:123456789012:function:mock" }
  }
  mock_resource "aws_sns_topic" {
    defaults = { arn = "arn:aws:sns:ap-southeast-2:123456789012:mock" }
  }
  mock_resource "aws_cloudwatch_event_rule" {
    defaults = { arn = "arn:aws:events:ap-southeast-2:123456789012:rule/mock" }
  }
  mock_resource "aws_cloudwatch_log_group" {
    defaults = { arn = "arn:aws:logs:ap-southeast-2:123456789012:log-group:mock" }
  }
  mock_resource "aws_apigatewayv2_api" {
    defaults = { execution_arn = "arn:aws:execute-api:ap-southeast-2:123456789012:mock" }
  }
}

variables {
  name          = "shop"
  functions_dir = "tests/functions"
  endpoints     = { acme = {} }
}

run "defaults" {
  command = plan

  assert {
    condition     = keys(aws_lambda_function.function) == ["acme", "relay", "sweeper", "worker"]
    error_message = "Only the functions in use are created."
  }
  assert {
    condition = (
      aws_dynamodb_table.events.deletion_protection_enabled && aws_dynamodb_table.events.point_in_time_recovery[0].enabled &&
      !aws_s3_bucket.bodies.force_destroy
    )
    error_message = "Events are protected by default."
  }
  assert {
    condition     = alltrue([for f in aws_lambda_function.function : f.logging_config[0].system_log_level == "WARN" && f.logging_config[0].application_log_level == "INFO"])
    error_message = "Lambda's routine lines are left out. Ours count as INFO, and the alarms read their metrics."
  }
  assert {
    condition     = aws_s3_bucket_lifecycle_configuration.bodies.rule[0].expiration[0].days == 63
    error_message = "A body outlives its event by 28 days."
  }
  assert {
    condition = (
      aws_lambda_permission.url["acme"].action == "lambda:InvokeFunctionUrl" && aws_lambda_permission.url["acme"].function_url_auth_type == "NONE" &&
      aws_lambda_permission.invoke_by_url["acme"].action == "lambda:InvokeFunction" && aws_lambda_permission.invoke_by_url["acme"].invoked_via_function_url
    )
    error_message = "A public URL needs both permissions, and the second must hold only through the URL."
  }
  assert {
    condition = alltrue([
      for trigger in [aws_lambda_event_source_mapping.stream, aws_lambda_event_source_mapping.spill["acme"], aws_lambda_event_source_mapping.consumer["acme"]] :
      contains(trigger.function_response_types, "ReportBatchItemFailures")
    ])
    error_message = "Without ReportBatchItemFailures, Lambda deletes the messages that failed."
  }
  assert {
    condition = [for alarm in aws_cloudwatch_metric_alarm.alarm : alarm.alarm_name] == [
      "shop-acme.5xx", "shop-acme.backlog", "shop-acme.dead-letters", "shop-acme.expiring", "shop-acme.failing", "shop-acme.in-flight",
      "shop-acme.rejected", "shop-acme.spill-stuck", "shop-acme.throttled",
      "shop-relay.errors", "shop-relay.lag", "shop-relay.missed", "shop-relay.spill-failing",
      "shop-sweeper.behind", "shop-sweeper.errors", "shop-sweeper.stuck", "shop-worker.errors",
    ]
    error_message = "Alarm names are fixed: docs/runbook.md and users' paging rules depend on them."
  }
  assert {
    condition     = [for key, alarm in aws_cloudwatch_metric_alarm.alarm : key if alarm.treat_missing_data == "breaching"] == ["sweeper.behind"]
    error_message = "A quiet endpoint pages nobody, and a quiet sweeper does."
  }
  assert {
    condition     = strcontains(output.next_steps, "make deploy STACK=shop") && strcontains(output.next_steps, "Alarms reach nobody")
    error_message = "The output names the next command, and warns that no address is subscribed."
  }
}

run "every_setting" {
  command = plan

  variables {
    architecture = "arm64"
    alarm_emails = ["ops@example.com"]
    dashboard    = false
    consumers    = { billing = { memory_mb = 1024, max_tries = 30, environment = { LEDGER = "main", WEBHOOK_TABLE = "other" } } }
    http_api     = { domain = { name = "hooks.example.com", certificate_arn = "arn:aws:acm:ap-southeast-2:123456789012:certificate/mock" } }
    endpoints = {
      acme = {
        tolerance_secs      = 60
        public_url          = "https://example.com/acme"
        options             = { legacy_signature = true }
        memory_mb           = 512
        concurrency_limit   = 20
        silence_alarm_hours = 24
      }
      acme-eu = { function = "acme", consumer = "billing", consumer_concurrency = 2 }
      globex  = { consumer = "forwarder", forward_url = "https://app.example.com/hooks?from=globex" }
      manual  = { function = "globex", consumer = "none" }
    }
  }

  assert {
    condition = aws_lambda_function.function["acme"].environment[0].variables == tomap({
      WEBHOOK_BUCKET                  = "shop-bodies-123456789012-ap-southeast-2"
      WEBHOOK_ENDPOINT                = "acme"
      WEBHOOK_OPTION_LEGACY_SIGNATURE = "true"
      WEBHOOK_PUBLIC_URL              = "https://example.com/acme"
      WEBHOOK_RETENTION_DAYS          = "35"
      WEBHOOK_SECRETS_PARAMETER       = "/lambda-webhooks/shop/secrets/acme"
      WEBHOOK_SPILL_QUEUE_URL         = "https://sqs.ap-southeast-2.amazonaws.com/123456789012/shop-acme-spill"
      WEBHOOK_STACK                   = "shop"
      WEBHOOK_TABLE                   = "shop"
      WEBHOOK_TOLERANCE_SECS          = "60"
    })
    error_message = "A receiver gets its settings, and only the name of its secret."
  }
  assert {
    condition = { for s in jsondecode(aws_iam_role_policy.function["acme"].policy).Statement : join(" ", s.Action) => join(" ", s.Resource) } == {
      "dynamodb:PutItem dynamodb:UpdateItem"   = "arn:aws:dynamodb:ap-southeast-2:123456789012:table/shop"
      "logs:CreateLogStream logs:PutLogEvents" = "arn:aws:logs:ap-southeast-2:123456789012:log-group:/aws/lambda/shop-acme:*"
      "s3:PutObject"                           = "arn:aws:s3:::shop-bodies-123456789012-ap-southeast-2/acme/* arn:aws:s3:::shop-bodies-123456789012-ap-southeast-2/_spill/acme/*"
      "sqs:SendMessage"                        = "arn:aws:sqs:ap-southeast-2:123456789012:shop-acme-spill"
      "ssm:GetParameter"                       = "arn:aws:ssm:ap-southeast-2:123456789012:parameter/lambda-webhooks/shop/secrets/acme"
    }
    error_message = "A receiver reads its own secret, writes its own endpoint's things, and does nothing else."
  }
  # The emulator ignores this condition, so it is checked only here.
  assert {
    condition = alltrue([for function, key in { acme = "acme#*", acme-eu = "acme-eu#*", worker = "acme#*", billing = "acme-eu#*", forwarder = "globex#*" } :
      [for s in jsondecode(aws_iam_role_policy.function[function].policy).Statement : s.Condition["ForAllValues:StringLike"]["dynamodb:LeadingKeys"] if s.Sid == "Table"] == [[key]]
    ])
    error_message = "Receivers and consumers write only their own endpoints' keys."
  }
  assert {
    condition = { for function, grant in aws_iam_role_policy.function :
      function => regex("secrets/([^\"]*)", grant.policy)[0] if strcontains(grant.policy, "ssm:")
    } == { acme = "acme", acme-eu = "acme-eu", billing = "billing/*", forwarder = "forwarder", globex = "globex", manual = "manual", worker = "worker/*" }
    error_message = "Receivers and consumers read their own secrets and no others."
  }
  assert {
    condition     = jsondecode(aws_lambda_function.function["forwarder"].environment[0].variables.WEBHOOK_FORWARD_URLS) == { globex = "https://app.example.com/hooks?from=globex" }
    error_message = "The forwarder gets each of its endpoints' URLs."
  }
  assert {
    condition     = aws_lambda_function.function["sweeper"].environment[0].variables.WEBHOOK_ENDPOINTS == "acme,acme-eu,globex,manual"
    error_message = "The sweeper covers every endpoint, whoever consumes it."
  }
  assert {
    condition = (
      aws_lambda_function.function["billing"].memory_size == 1024 &&
      aws_lambda_function.function["billing"].environment[0].variables.WEBHOOK_MAX_TRIES == "30" &&
      aws_lambda_function.function["billing"].environment[0].variables.LEDGER == "main" &&
      aws_lambda_function.function["billing"].environment[0].variables.WEBHOOK_TABLE == "shop"
    )
    error_message = "A consumer takes its settings, which cannot replace the stack's."
  }
  assert {
    condition     = { for name, trigger in aws_lambda_event_source_mapping.consumer : name => trigger.scaling_config[0].maximum_concurrency } == { acme = 10, acme-eu = 2, globex = 10 }
    error_message = "Consumers are capped on their triggers, and `none` has no trigger."
  }
  assert {
    condition     = aws_lambda_function.function["acme"].reserved_concurrent_executions == 20 && alltrue([for f in aws_lambda_function.function : one(f.architectures) == "arm64"])
    error_message = "The concurrency limit and the architecture reach the functions."
  }
  assert {
    condition = (
      [for key in keys(aws_cloudwatch_metric_alarm.alarm) : key if can(regex("silent|errors|^api", key))] ==
      ["acme.silent", "api.rate-limited", "billing.errors", "forwarder.errors", "relay.errors", "sweeper.errors", "worker.errors"]
    )
    error_message = "Each optional part brings its alarm."
  }
  assert {
    condition     = output.urls.acme == "https://example.com/acme" && output.urls.globex == "https://hooks.example.com/globex"
    error_message = "The URL to register is the public one, or else the domain's."
  }
  assert {
    condition     = length(aws_cloudwatch_dashboard.stack) == 0 && length(aws_sns_topic_subscription.email) == 1
    error_message = "The dashboard can be left out, and addresses are subscribed."
  }
}

run "routes" {
  command = plan

  variables {
    consumers = { billing = { timeout_secs = 300 } }
    endpoints = {
      globex = {}
      acme = { routes = {
        default   = { types = ["order.*"] }
        billing   = { consumer = "billing", max_per_second = 0.1 }
        analytics = { consumer = "none" }
        app       = { consumer = "forwarder", forward_url = "https://app.example.com/", sign_as = "provider", max_per_second = 2 }
        chat      = { consumer = "forwarder", forward_url = { secret = "chat-url" }, forward_headers = { A = 1, C = "{{a}}", B = { secret = "token" } }, own_signing_secret = true }
      } }
    }
  }

  assert {
    condition = { for id, queue in aws_sqs_queue.events : queue.name => queue.visibility_timeout_seconds } == {
      shop-acme = 360, shop-acme_analytics = 360, shop-acme_app = 360, shop-acme_billing = 1800, shop-acme_chat = 360, shop-globex = 360
    }
    error_message = "Each route has a queue that suits its consumer's timeout, and the default one keeps the endpoint's name."
  }
  assert {
    condition = { for id, trigger in aws_lambda_event_source_mapping.consumer : id => [trigger.batch_size, trigger.scaling_config[0].maximum_concurrency] } == {
      acme = [10, 10], acme_app = [10, 5], acme_billing = [1, 2], acme_chat = [10, 10], globex = [10, 10]
    }
    error_message = "A paced route's trigger takes no more than can start in one invocation."
  }
  assert {
    condition = flatten(regexall("secrets/([^\"]*)", aws_iam_role_policy.function["forwarder"].policy)) == [
      "forwarder", "acme", "forwarder/chat-url", "forwarder/token", "forwarder/acme.chat"
    ]
    error_message = "The forwarder reads only the secrets that its routes name."
  }
  assert {
    condition     = flatten(regexall("\"([^\"]*)#\\*", aws_iam_role_policy.function["billing"].policy)) == ["acme_billing"]
    error_message = "A consumer writes only its own routes' keys."
  }
  assert {
    condition     = keys(aws_ssm_parameter.routes) == ["acme"] && jsondecode(aws_ssm_parameter.routes["acme"].insecure_value).routes.chat.forward_headers == { A = "1", B = { secret = "token" }, C = "{{a}}" } && !strcontains(aws_ssm_parameter.routes["acme"].insecure_value, "{{")
    error_message = "Only an endpoint with routes has the parameter, which names secrets and holds none."
  }
  assert {
    condition     = contains(keys(aws_cloudwatch_metric_alarm.alarm), "acme_billing.dead-letters") && strcontains(output.next_steps, "secrets generate acme --route chat")
    error_message = "Each route has its alarms, and the next steps name its secrets."
  }
}

run "refuses_to_sign_as_a_provider_that_keeps_its_key" {
  command = plan
  variables {
    endpoints = { globex = { consumer = "forwarder", forward_url = "https://app.example.com/", sign_as = "provider" } }
  }
  expect_failures = [aws_ssm_parameter.routes]
}

run "the_largest_stack_fits_aws_limits" {
  command = plan

  variables {
    name      = "sixteencharacter"
    endpoints = { for n in range(25) : format("endpoint-%021d", n) => { function = "acme" } }
  }

  assert {
    condition     = alltrue([for grant in aws_iam_role_policy.function : length(grant.policy) <= 10240])
    error_message = "A role's inline policy holds 10,240 characters."
  }
}

run "refuses_an_unknown_function" {
  command = plan
  variables {
    endpoints = { acne = {} }
  }
  expect_failures = [var.endpoints]
}

run "refuses_a_shared_function_as_provider" {
  command = plan
  variables {
    endpoints = { acme = { function = "relay" } }
  }
  expect_failures = [var.endpoints]
}

run "refuses_an_unknown_consumer" {
  command = plan
  variables {
    endpoints = { acme = { consumer = "relay" } }
  }
  expect_failures = [var.endpoints]
}

run "refuses_no_endpoints" {
  command = plan
  variables {
    endpoints = {}
  }
  expect_failures = [var.endpoints]
}

run "refuses_the_name_of_another_endpoints_queue" {
  command = plan
  variables {
    endpoints = { acme-dead = { function = "acme" } }
  }
  expect_failures = [var.endpoints]
}

run "refuses_the_name_of_a_consumer" {
  command = plan
  variables {
    endpoints = { billing = { function = "acme" } }
  }
  expect_failures = [var.endpoints]
}

run "refuses_a_forward_url_that_would_be_ignored" {
  command = plan
  variables {
    endpoints = { acme = { forward_url = "https://app.example.com" } }
  }
  expect_failures = [var.endpoints]
}

run "refuses_forwarding_in_the_clear" {
  command = plan
  variables {
    endpoints = { acme = { consumer = "forwarder", forward_url = "http://app.example.com" } }
  }
  expect_failures = [var.endpoints]
}

run "refuses_a_password_in_the_forward_url" {
  command = plan
  variables {
    endpoints = { acme = { consumer = "forwarder", forward_url = "https://me:pw@app.example.com" } }
  }
  expect_failures = [var.endpoints]
}

run "refuses_a_public_url_with_a_query" {
  command = plan
  variables {
    endpoints = { acme = { public_url = "https://example.com/?a=1" } }
  }
  expect_failures = [var.endpoints]
}

run "refuses_an_option_that_cannot_be_a_variable" {
  command = plan
  variables {
    endpoints = { acme = { options = { legacy-signature = true } } }
  }
  expect_failures = [var.endpoints]
}

run "refuses_a_concurrency_limit_that_turns_it_off" {
  command = plan
  variables {
    endpoints = { acme = { concurrency_limit = 0 } }
  }
  expect_failures = [var.endpoints]
}

run "refuses_settings_for_an_unused_consumer" {
  command = plan
  variables {
    consumers = { billing = {} }
  }
  expect_failures = [var.consumers]
}

run "refuses_more_tries_than_a_queue_has_time_for" {
  command = plan
  variables {
    consumers = { worker = { max_tries = 51 } }
  }
  expect_failures = [var.consumers]
}

run "refuses_bad_stack_settings" {
  command = plan
  variables {
    name               = "my-shop"
    architecture       = "aarch64"
    retention_days     = 14
    log_retention_days = 10
    alarm_emails       = ["ops"]
    http_api           = { requests_per_second = 0 }
  }
  expect_failures = [var.name, var.architecture, var.retention_days, var.log_retention_days, var.alarm_emails, var.http_api]
}
