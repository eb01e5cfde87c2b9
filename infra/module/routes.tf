# A route is one destination of an endpoint's events. Its id names its queues and starts its keys in the table:
# <endpoint> for the route named `default`, and <endpoint>_<route> for any other.
locals {
  # An endpoint with no `routes` has one, whose settings are the endpoint's own.
  given_routes = merge([for endpoint, given in local.given_endpoints : {
    for name, settings in [given.routes, { default = given }][given.routes == null ? 1 : 0] :
    (name == "default" ? endpoint : "${endpoint}_${name}") => merge({ for setting in keys(local.route_schema) : setting => null }, settings, {
      endpoint = endpoint
      name     = name
      path     = given.routes == null ? "endpoints.${endpoint}" : "endpoints.${endpoint}.routes.${name}"
    })
  }]...)

  routes = { for id, given in local.given_routes : id => merge(given, {
    consumer              = coalesce(given.consumer, local.route_schema.consumer.default)
    consumer_concurrency  = tonumber(coalesce(given.consumer_concurrency, local.route_schema.consumer_concurrency.default))
    backlog_alarm_minutes = tonumber(coalesce(given.backlog_alarm_minutes, local.route_schema.backlog_alarm_minutes.default))
    max_per_second        = tonumber(given.max_per_second)
    own_signing_secret    = try(tobool(given.own_signing_secret), null) == true
    has_secret_url        = can(given.forward_url.secret)
    secret_names          = flatten([for text in concat([given.forward_url], try(values(given.forward_headers), [])) : try([text.secret], [])])
    # How a hookctl command names it.
    arguments = local.given_endpoints[given.endpoint].routes == null ? given.endpoint : "${given.endpoint} --route ${given.name}"
  }) }

  # These have a `routes` parameter. For any other endpoint, the functions need not ask where an event goes.
  routed_endpoints = distinct([for id, r in local.routes : r.endpoint
    if local.given_endpoints[r.endpoint].routes != null || r.has_secret_url || anytrue([
      for setting in ["types", "filter", "forward_headers", "transform", "sign_as", "own_signing_secret", "max_per_second"] : local.given_routes[id][setting] != null
    ])
  ])

  routes_parameters = { for endpoint in local.routed_endpoints : endpoint => jsonencode({
    options = local.endpoints[endpoint].options
    routes = { for r in values(local.routes) : r.name => {
      consumer           = r.consumer
      types              = try([for glob in r.types : tostring(glob)], null)
      filter             = try(tostring(r.filter), null)
      forward_url        = r.forward_url
      forward_headers    = try({ for header, value in r.forward_headers : header => try(tostring(value), value) }, null)
      transform          = try(tostring(r.transform), null)
      sign_as            = r.sign_as
      own_signing_secret = r.own_signing_secret
      max_per_second     = r.max_per_second
    } if r.endpoint == endpoint }
  }) }

  # For the relay, the sweeper and the forwarder. They read each parameter once, so the digest is there to make Lambda
  # start them anew when one changes.
  routes_environment = length(local.routed_endpoints) == 0 ? {} : {
    WEBHOOK_ROUTED_ENDPOINTS = join(",", local.routed_endpoints)
    WEBHOOK_ROUTES_PARAMETER = "${local.parameter_prefix}/routes"
    WEBHOOK_ROUTES_DIGEST    = substr(sha256(jsonencode(local.routes_parameters)), 0, 16)
  }
}

resource "aws_ssm_parameter" "routes" {
  for_each = toset(local.routed_endpoints)

  name = "${local.parameter_prefix}/routes/${each.key}"
  type = "String"
  # SSM refuses a value with {{…}} in it. In JSON that can only be inside a string, where an escape does as well.
  insecure_value = replace(local.routes_parameters[each.key], "{{", "{\\u007b")
  # The free tier holds 4 KB. This leaves it only for a longer value.
  tier = "Intelligent-Tiering"
  tags = local.tags

  lifecycle {
    precondition {
      condition     = length(local.routes_parameters[each.key]) <= 8192
      error_message = "The routes of ${each.key} take more than a parameter's 8 KB. Shorten their programs, or move some into a consumer of your own."
    }

    precondition {
      condition     = length(local.route_mistakes[each.key]) == 0
      error_message = join("\n", local.route_mistakes[each.key])
    }
  }

  # No event is sent to a route before its queues exist.
  depends_on = [aws_sqs_queue.events, aws_sqs_queue.dead, aws_iam_role_policy.function]
}
