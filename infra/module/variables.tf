variable "name" {
  description = "The stack's name, which starts the name of everything in it. Changing it replaces the stack."
  type        = string
  default     = "webhooks"
  nullable    = false

  validation {
    condition     = can(regex(local.schema.name.pattern, var.name))
    error_message = "Use 3 to 16 lower-case letters and digits, starting with a letter. With a hyphen, two stacks' names could collide."
  }
}

# Terraform drops a name that an `object` type lacks, without a word. So the variables that hold settings are `any`,
# and are checked against webhooks.schema.json.
variable "endpoints" {
  description = "Endpoints by name. Each has its own URL, secrets and queues; removing or renaming one deletes its URL and queues. docs/stack-file.md describes the settings."
  type        = any
  nullable    = false

  validation {
    condition     = can([for name in keys(var.endpoints) : keys(merge({}, var.endpoints[name]))])
    error_message = "Give a map of names, each with a map of its settings, such as { stripe = {} }. Check the indentation of: ${join(", ", try([for name in keys(var.endpoints) : name if !can(merge({}, var.endpoints[name]))], ["endpoints"]))}."
  }

  validation {
    condition = alltrue([for given in var.endpoints : length(setsubtract(try(keys(given), []), keys(local.endpoint_schema))) == 0])
    error_message = join("\n", flatten([for name, given in var.endpoints : [for wrong in setsubtract(try(keys(given), []), keys(local.endpoint_schema)) :
      "endpoints.${name}.${wrong} ${lookup(local.misplaced, wrong, "is not a setting. The nearest is ${substr(reverse(sort([for known in keys(local.endpoint_schema) :
        format("%.3f%s", length([for pair in local.pairs_in[known] : pair if strcontains(lower(wrong), pair)]) / (length(known) + length(wrong)), known)
      ]))[0], 5, -1)}.")}"
    ]]))
  }

  validation {
    condition     = length(var.endpoints) >= local.schema.endpoints.minProperties && length(var.endpoints) <= local.schema.endpoints.maxProperties
    error_message = "List 1 to ${local.schema.endpoints.maxProperties} endpoints. More could outgrow a shared function's IAM policy: put them in a second stack."
  }

  validation {
    condition = alltrue([for name, _ in var.endpoints :
      can(regex(local.schema.endpoints.propertyNames.pattern, name)) && !can(regex("-(dead|spill)$", name))
    ])
    error_message = "An endpoint's name is up to 30 lower-case letters, digits and hyphens, starts with a letter, and does not end in -dead or -spill."
  }

  validation {
    condition     = alltrue([for name, _ in var.endpoints : !contains(concat(["relay", "sweeper"], local.known_consumers), name)])
    error_message = "These names belong to shared functions, so rename the endpoint: relay, sweeper, ${join(", ", local.known_consumers)}."
  }

  validation {
    condition     = alltrue([for name, e in var.endpoints : contains(local.known_providers, try(coalesce(e.function), name))])
    error_message = "No provider function for: ${join(", ", [for name, e in var.endpoints : name if !contains(local.known_providers, try(coalesce(e.function), name))])}. Set `function` to one of: ${join(", ", local.known_providers)}."
  }

  validation {
    condition = alltrue([for e in var.endpoints : try(
      length([for route in keys(e.routes) : keys(merge({}, e.routes[route]))]) >= 1 && length(e.routes) <= local.endpoint_schema.routes.maxProperties, false
    ) if try(e.routes, null) != null])
    error_message = "`routes` must list 1 to ${local.endpoint_schema.routes.maxProperties} names, each with a map of its settings. A setting such as `consumer` belongs under a route."
  }

  validation {
    condition = alltrue([for route in flatten([for e in var.endpoints : try(keys(e.routes), [])]) :
      can(regex(local.endpoint_schema.routes.propertyNames.pattern, route)) && !can(regex("-(dead|spill)$", route))
    ])
    error_message = "A route's name is up to 24 lower-case letters, digits and hyphens, starts with a letter, and does not end in -dead or -spill."
  }

  validation {
    condition = alltrue([for r in flatten([for e in var.endpoints : try(values(e.routes), [])]) : length(setsubtract(try(keys(r), []), keys(local.route_schema))) == 0])
    error_message = join("\n", flatten([for name, e in var.endpoints : [for route in try(keys(e.routes), []) : [for wrong in setsubtract(try(keys(e.routes[route]), []), keys(local.route_schema)) :
      "endpoints.${name}.routes.${route}.${wrong} ${lookup(local.misplaced, wrong, "is not a setting. The nearest is ${substr(reverse(sort([for known in keys(local.route_schema) :
        format("%.3f%s", length([for pair in local.pairs_in[known] : pair if strcontains(lower(wrong), pair)]) / (length(known) + length(wrong)), known)
      ]))[0], 5, -1)}.")}"
    ]]]))
  }

  validation {
    condition = alltrue(flatten([for e in var.endpoints : [for setting in keys(local.route_schema) : try(e[setting], null) == null] if try(e.routes, null) != null]))
    error_message = join("\n", flatten([for name, e in var.endpoints : [for setting in keys(local.route_schema) :
      "endpoints.${name}.${setting} is in the wrong place. With `routes`, it belongs under a route." if try(e[setting], null) != null
    ] if try(e.routes, null) != null]))
  }

  # In these, `r` is a route's settings. An endpoint with no `routes` holds those of its one route.
  validation {
    condition = alltrue([for r in flatten([for e in var.endpoints : try(values(e.routes), [e])]) :
      try(r.max_per_second >= local.route_schema.max_per_second.minimum && r.max_per_second <= local.route_schema.max_per_second.maximum, false) if try(r.max_per_second, null) != null
    ])
    error_message = "`max_per_second` is a number from ${local.route_schema.max_per_second.minimum} to ${local.route_schema.max_per_second.maximum}."
  }

  validation {
    condition     = alltrue([for r in flatten([for e in var.endpoints : try(values(e.routes), [e])]) : contains(concat(["none"], local.known_consumers), try(coalesce(r.consumer), local.endpoint_schema.consumer.default))])
    error_message = "Set `consumer` to one of: ${join(", ", local.known_consumers)}, none."
  }

  validation {
    condition     = alltrue([for r in flatten([for e in var.endpoints : try(values(e.routes), [e])]) : (try(r.consumer, null) == "forwarder") == (try(r.forward_url, null) != null)])
    error_message = "`consumer = \"forwarder\"` and `forward_url` go together: set both or neither."
  }

  validation {
    condition = alltrue([for r in flatten([for e in var.endpoints : try(values(e.routes), [e])]) :
      can(regex(local.endpoint_schema.forward_url.pattern, r.forward_url)) || try(keys(r.forward_url), []) == ["secret"] if try(r.forward_url, null) != null
    ])
    error_message = "`forward_url` must start with https:// and hold no password or #fragment. For a URL that is itself a secret, give {secret: <name>}."
  }

  validation {
    condition     = alltrue([for e in var.endpoints : can(regex(local.endpoint_schema.public_url.pattern, e.public_url)) if try(e.public_url, null) != null])
    error_message = "`public_url` is the https:// URL as registered with the provider, without its query."
  }

  validation {
    condition = alltrue([for e in var.endpoints :
      can([for option in keys(e.options) : [regex(local.endpoint_schema.options.propertyNames.pattern, option), format("%s", e.options[option])]])
      if try(e.options, null) != null
    ])
    error_message = "`options` is a map of names and texts. A name is lower-case letters, digits and underscores, such as legacy_signature."
  }

  validation {
    condition = alltrue([for name, e in var.endpoints :
      try(length(setsubtract(keys(e.options), local.known_options[try(coalesce(e.function), name)])), 0) == 0
    ])
    error_message = join("\n", flatten([for name, e in var.endpoints : [
      for wrong in try(setsubtract(keys(e.options), local.known_options[try(coalesce(e.function), name)]), []) :
      "endpoints.${name}.options.${wrong} is not an option of its provider, which has: ${coalesce(join(", ", local.known_options[try(coalesce(e.function), name)]), "none")}."
    ]]))
  }

  validation {
    condition = alltrue(flatten([for given in flatten([for e in var.endpoints : [e, try(values(e.routes), [])]]) : [for setting, schema in local.endpoint_schema :
      try(given[setting] >= schema.minimum && given[setting] <= schema.maximum && given[setting] % 1 == 0, false)
      if schema.type == "integer" && try(given[setting], null) != null
    ]]))
    error_message = "Use whole numbers within these ranges: ${join(", ", [for setting, schema in local.endpoint_schema : "${setting} ${schema.minimum} to ${schema.maximum}" if schema.type == "integer"])}."
  }
}

variable "consumers" {
  description = "By consumer function: its memory, its timeout, the tries that an event gets before it is a dead letter, and extra environment variables. The environment is stored in state, so keep secrets out of it."
  type        = any
  default     = {}
  nullable    = false

  validation {
    condition     = can([for name in keys(var.consumers) : keys(merge({}, var.consumers[name]))])
    error_message = "Give a map of names, each with a map of its settings, such as { worker = { memory_mb = 1024 } }. Check the indentation of: ${join(", ", try([for name in keys(var.consumers) : name if !can(merge({}, var.consumers[name]))], ["consumers"]))}."
  }

  validation {
    condition = alltrue([for given in var.consumers : length(setsubtract(try(keys(given), []), keys(local.consumer_schema))) == 0])
    error_message = join("\n", flatten([for name, given in var.consumers : [for wrong in setsubtract(try(keys(given), []), keys(local.consumer_schema)) :
      "consumers.${name}.${wrong} ${lookup(local.misplaced, wrong, "is not a setting. The nearest is ${substr(reverse(sort([for known in keys(local.consumer_schema) :
        format("%.3f%s", length([for pair in local.pairs_in[known] : pair if strcontains(lower(wrong), pair)]) / (length(known) + length(wrong)), known)
      ]))[0], 5, -1)}.")}"
    ]]))
  }

  validation {
    condition     = alltrue([for name, _ in var.consumers : contains(keys(local.consumers), name)])
    error_message = "No endpoint has this consumer: ${join(", ", [for name, _ in var.consumers : name if !contains(keys(local.consumers), name)])}. They have: ${join(", ", keys(local.consumers))}."
  }

  validation {
    condition = alltrue([for c in var.consumers :
      can([for name in keys(c.environment) : [regex(local.consumer_schema.environment.propertyNames.pattern, name), format("%s", c.environment[name])]])
      if try(c.environment, null) != null
    ])
    error_message = "`environment` is a map of names and texts. A name is two or more letters, digits and underscores, and starts with a letter."
  }

  validation {
    condition = alltrue(flatten([for given in var.consumers : [for setting, schema in local.consumer_schema :
      try(given[setting] >= schema.minimum && given[setting] <= schema.maximum && given[setting] % 1 == 0, false)
      if schema.type == "integer" && try(given[setting], null) != null
    ]]))
    error_message = "Use whole numbers within these ranges: ${join(", ", [for setting, schema in local.consumer_schema : "${setting} ${schema.minimum} to ${schema.maximum}" if schema.type == "integer"])}."
  }
}

variable "alarm_emails" {
  description = "Addresses that get the alarms. Each must confirm by the link that AWS sends. With none, subscribe something to the `alarm_topic_arn` output, or nobody is told."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for address in var.alarm_emails : can(regex(local.schema.alarm_emails.items.pattern, address))])
    error_message = "Give plain addresses, such as ops@example.com."
  }
}

variable "architecture" {
  description = "x86_64 or arm64. After a change, every function fails until the next `make deploy`."
  type        = string
  default     = "x86_64"
  nullable    = false

  validation {
    condition     = contains(local.schema.architecture.enum, var.architecture)
    error_message = "Use x86_64 or arm64."
  }
}

variable "retention_days" {
  description = "Days an event is kept, can be replayed and is recognised as a duplicate. A resend after that counts as a new event."
  type        = number
  default     = 35
  nullable    = false

  validation {
    condition     = var.retention_days >= local.schema.retention_days.minimum && var.retention_days <= local.schema.retention_days.maximum && floor(var.retention_days) == var.retention_days
    error_message = "Use 15 to 3650 whole days: a queued message, kept for 14, must not outlive its event."
  }
}

variable "log_retention_days" {
  description = "Days the logs are kept."
  type        = number
  default     = 30
  nullable    = false

  validation {
    condition     = contains(local.schema.log_retention_days.enum, var.log_retention_days)
    error_message = "CloudWatch takes only: ${join(", ", local.schema.log_retention_days.enum)}."
  }
}

variable "deletion_protection" {
  description = "While true, `destroy` stops at the table and leaves the table, bucket and queues. Apply with false first to delete them and every event in them."
  type        = bool
  default     = true
  nullable    = false
}

variable "dashboard" {
  description = "Whether to create the dashboard, which is the largest fixed cost once an account's free ones are used."
  type        = bool
  default     = true
  nullable    = false
}

variable "http_api" {
  description = "Puts an HTTP API in front, with the route /<endpoint>, a rate limit for each route and optionally a custom domain. The Function URLs keep working."
  type        = any
  default     = null

  validation {
    condition     = can(merge({}, var.http_api))
    error_message = "Give a map of settings. An empty one, {}, takes the defaults."
  }

  validation {
    condition = length(setsubtract(try(keys(var.http_api), []), keys(local.api_schema))) == 0
    error_message = join("\n", [for wrong in setsubtract(try(keys(var.http_api), []), keys(local.api_schema)) :
      "http_api.${wrong} ${lookup(local.misplaced, wrong, "is not a setting. The nearest is ${substr(reverse(sort([for known in keys(local.api_schema) :
        format("%.3f%s", length([for pair in local.pairs_in[known] : pair if strcontains(lower(wrong), pair)]) / (length(known) + length(wrong)), known)
      ]))[0], 5, -1)}.")}"
    ])
  }

  validation {
    condition = alltrue([for setting in ["requests_per_second", "burst"] :
      try(var.http_api[setting] >= local.api_schema[setting].minimum, false) if try(var.http_api[setting], null) != null
    ])
    error_message = "`requests_per_second` and `burst` must be above 0, or every delivery gets 429."
  }

  validation {
    condition     = try(var.http_api.domain, null) == null || try(toset(keys(var.http_api.domain)) == toset(keys(local.domain_schema)), false)
    error_message = "`domain` takes exactly ${join(" and ", keys(local.domain_schema))}, but has: ${join(", ", try(keys(var.http_api.domain), []))}."
  }

  validation {
    condition     = try(var.http_api.domain.name, null) == null || can(regex(local.domain_schema.name.pattern, var.http_api.domain.name))
    error_message = "`domain.name` is a lower-case host name, such as hooks.example.com."
  }
}

variable "functions_dir" {
  description = "Where to look for provider and consumer functions, if this module was copied out of the repository."
  type        = string
  default     = null
}
