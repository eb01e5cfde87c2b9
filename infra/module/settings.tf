# The names, defaults and ranges of the settings stand once, in webhooks.schema.json. hookctl and editors read it too.
locals {
  schema          = jsondecode(file("${path.module}/webhooks.schema.json")).properties
  endpoint_schema = local.schema.endpoints.additionalProperties.properties
  route_schema    = { for setting in keys(local.endpoint_schema.routes.additionalProperties.properties) : setting => local.endpoint_schema[setting] }
  consumer_schema = local.schema.consumers.additionalProperties.properties
  api_schema      = local.schema.http_api.properties
  domain_schema   = local.api_schema.domain.properties
}

# For the messages about a setting that is misspelt or misplaced.
locals {
  places = {
    "at the top of the stack" = keys(local.schema)
    "under an endpoint"       = keys(local.endpoint_schema)
    "under a route"           = keys(local.route_schema)
    "under consumers.<name>"  = keys(local.consumer_schema)
    "under http_api"          = keys(local.api_schema)
    "under http_api.domain"   = keys(local.domain_schema)
  }
  setting_names = distinct(flatten(values(local.places)))
  misplaced = { for name in local.setting_names :
    name => "is in the wrong place. It belongs ${join(" or ", [for place in local.place_order : place if contains(local.places[place], name)])}."
  }
  place_order = ["at the top of the stack", "under an endpoint", "under a route", "under consumers.<name>", "under http_api", "under http_api.domain"]
  # The nearest setting to a misspelt one shares the largest part of these pairs of letters with it.
  pairs_in = { for name in local.setting_names : name => [for start in range(length(name) - 1) : substr(name, start, 2)] }
}

# What the checkout holds. Every function that is not a provider, the relay or the sweeper is a consumer.
locals {
  functions_dir   = coalesce(var.functions_dir, "${path.module}/../../functions")
  known_functions = [for file in fileset(local.functions_dir, "*/Cargo.toml") : split("/", file)[0]]
  known_providers = [for file in fileset(local.functions_dir, "*/src/provider.rs") : split("/", file)[0]]
  known_consumers = sort(setsubtract(local.known_functions, concat(local.known_providers, ["relay", "sweeper"])))

  # Each provider lists its options in `fn options`. One that does so in any other way than by their names is left out.
  option_lists = { for name in local.known_providers :
    name => flatten(regexall("fn options\\(&self\\)[^{]*\\{([^}]*)\\}", file("${local.functions_dir}/${name}/src/provider.rs")))
  }
  # A provider that names an algorithm of key pairs, and no HMAC, keeps the key that signs to itself.
  private_key_providers = [for name in local.known_providers : name
    if can(regex("use verify::algorithm::[^;]*(ED25519|ECDSA)", file("${local.functions_dir}/${name}/src/provider.rs"))) && !can(regex("HMAC_", file("${local.functions_dir}/${name}/src/provider.rs")))
  ]
  known_options = { for name, lists in local.option_lists :
    name => flatten(regexall("\"([^\"]*)\"", join("", lists))) if can(regex("^[\\s&\\[\\],]*$", replace(join("", lists), "/\"[^\"]*\"/", "")))
  }
}

# The settings with their defaults filled in. The rest of the module reads these, not the variables.
locals {
  # `merge` turns null into an empty map. Unlike `try`, it also lets a value be unknown until the apply.
  given_endpoints = { for name, given in var.endpoints : name => merge({ for setting in keys(local.endpoint_schema) : setting => null }, given) }
  given_consumers = { for name in keys(local.consumers) :
    name => merge({ for setting in keys(local.consumer_schema) : setting => null }, lookup(var.consumers, name, null))
  }

  endpoints = { for name, given in local.given_endpoints : name => merge(
    given,
    { for setting, schema in local.endpoint_schema :
      setting => given[setting] == null ? lookup(schema, "default", null) : tonumber(given[setting]) if schema.type == "integer"
    },
    {
      function = coalesce(given.function, name)
      options  = { for option, value in merge({}, given.options) : option => tostring(value) }
    },
  ) }

  # The ids of the routes that each consumer function serves.
  consumers = { for id, r in local.routes : r.consumer => id... if r.consumer != "none" }

  consumer_settings = { for name, given in local.given_consumers : name => {
    memory_mb    = tonumber(coalesce(given.memory_mb, local.consumer_schema.memory_mb.default))
    timeout_secs = tonumber(coalesce(given.timeout_secs, local.consumer_schema.timeout_secs.default))
    max_tries    = tonumber(coalesce(given.max_tries, local.consumer_schema.max_tries.default))
    environment  = { for variable, value in merge({}, given.environment) : variable => tostring(value) }
  } }

  api = merge({ for setting in keys(local.api_schema) : setting => null }, var.http_api)
  api_limits = { for setting in ["requests_per_second", "burst"] :
    setting => tonumber(coalesce(local.api[setting], local.api_schema[setting].default))
  }
}
