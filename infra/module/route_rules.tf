# The rules for a route that variables.tf leaves open. hookctl has the same ones, and also compiles globs and jq.
locals {
  secret_name_pattern = local.route_schema.forward_url.properties.secret.pattern
  header_schema       = local.route_schema.forward_headers

  route_mistakes = { for endpoint in local.routed_endpoints : endpoint => flatten([for id, r in local.routes : [
    [for setting in ["forward_headers", "transform", "sign_as", "own_signing_secret"] :
      "${r.path}.${setting} needs `consumer: forwarder`." if local.given_routes[id][setting] != null && r.consumer != "forwarder"
    ],
    [for setting in ["filter", "transform"] :
      "${r.path}.${setting} must be text; if it starts with {, put it in 'quotes'." if !can(tostring(r[setting]))
    ],
    [for header, value in try(merge({}, r.forward_headers), {}) : [
      can(regex(local.header_schema.propertyNames.pattern, header)) ? [] : ["The name ${r.path}.forward_headers.${header} is not valid: ${local.header_schema.propertyNames.patternErrorMessage}."],
      can(regex("(?i)^(host|content-length|transfer-encoding|connection|(x-)?webhook-.*)$", header)) ? ["${r.path}.forward_headers.${header} is a header that the forwarder sets itself."] : [],
      can(regex(local.header_schema.additionalProperties.pattern, value)) || try(keys(value), []) == ["secret"] ? [] : ["${r.path}.forward_headers.${header} must be one line of ASCII text, or {secret: <name>}."],
    ]],
    [for name in r.secret_names :
      "${r.path} names a secret that is not valid: ${local.route_schema.forward_url.properties.secret.patternErrorMessage}." if !can(regex(local.secret_name_pattern, name))
    ],
    [for rule in [
      {
        is_broken = r.types != null && !try(length([for glob in tolist(r.types) : format("%s", glob)]) > 0, false)
        message   = "types must be a list of at least one glob, such as [invoice.*]."
      },
      {
        is_broken = !can(merge({}, r.forward_headers))
        message   = "forward_headers must be a map of names and values."
      },
      {
        is_broken = r.sign_as != null && !try(contains(local.route_schema.sign_as.enum, r.sign_as), false)
        message   = "sign_as must be one of: ${join(", ", local.route_schema.sign_as.enum)}."
      },
      {
        is_broken = r.sign_as == "provider" && contains(local.private_key_providers, local.endpoints[endpoint].function)
        message   = "sign_as: only ${local.endpoints[endpoint].function} has the private key that it signs with; use `sign_as: standard`."
      },
      {
        is_broken = !can(tobool(local.given_routes[id].own_signing_secret))
        message   = "own_signing_secret must be true or false."
      },
      {
        is_broken = r.sign_as == "provider" && r.own_signing_secret
        message   = "own_signing_secret does not go with `sign_as: provider`, which signs with the endpoint's secret."
      },
      {
        is_broken = r.consumer == "none" && r.max_per_second != null
        message   = "max_per_second needs a consumer of this stack; with `consumer: none`, your own reader sets the pace."
      },
    ] : "${r.path}.${rule.message}" if rule.is_broken],
  ] if r.endpoint == endpoint]) }
}
