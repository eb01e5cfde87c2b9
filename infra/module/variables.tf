variable "name" {
  description = "The stack's name, which starts the name of everything in it. Changing it replaces the stack."
  type        = string
  default     = "webhooks"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z][a-z0-9]{2,15}$", var.name))
    error_message = "Use 3 to 16 lower-case letters and digits, starting with a letter. With a hyphen, two stacks' names could collide."
  }
}

variable "endpoints" {
  description = "Endpoints by name. Each has its own URL, secrets and queues; removing or renaming one deletes its URL and queues. docs/deploy.md describes the settings."
  type = map(object({
    function              = optional(string)
    tolerance_secs        = optional(number)
    public_url            = optional(string)
    options               = optional(map(string), {})
    memory_mb             = optional(number, 256)
    concurrency_limit     = optional(number)
    consumer              = optional(string, "worker")
    forward_url           = optional(string)
    consumer_concurrency  = optional(number, 10)
    backlog_alarm_minutes = optional(number, 15)
    silence_alarm_hours   = optional(number)
  }))
  nullable = false

  validation {
    condition     = length(var.endpoints) >= 1 && length(var.endpoints) <= 25
    error_message = "List 1 to 25 endpoints. More could outgrow a shared function's IAM policy: put them in a second stack."
  }

  validation {
    condition = alltrue([for name in keys(var.endpoints) :
      can(regex("^[a-z][a-z0-9-]{0,29}$", name)) && !can(regex("-(dead|spill)$", name))
    ])
    error_message = "An endpoint's name is up to 30 lower-case letters, digits and hyphens, starts with a letter, and does not end in -dead or -spill."
  }

  validation {
    condition     = length(setintersection(keys(var.endpoints), concat(["relay", "sweeper"], local.known_consumers))) == 0
    error_message = "These names belong to shared functions, so rename the endpoint: relay, sweeper, ${join(", ", local.known_consumers)}."
  }

  validation {
    condition     = alltrue([for name, e in var.endpoints : contains(local.known_providers, coalesce(e.function, name))])
    error_message = "No provider function for: ${join(", ", [for name, e in var.endpoints : name if !contains(local.known_providers, coalesce(e.function, name))])}. Set `function` to one of: ${join(", ", local.known_providers)}."
  }

  validation {
    condition     = alltrue([for e in var.endpoints : contains(concat(["none"], local.known_consumers), e.consumer)])
    error_message = "Set `consumer` to one of: ${join(", ", local.known_consumers)}, none."
  }

  validation {
    condition     = alltrue([for e in var.endpoints : (e.consumer == "forwarder") == (e.forward_url != null)])
    error_message = "`consumer = \"forwarder\"` and `forward_url` go together: set both or neither."
  }

  validation {
    condition = alltrue([for e in var.endpoints :
      can(regex("^(https://[^/?#@\\s]+|http://(localhost|127\\.0\\.0\\.1)(:\\d+)?)([/?][^#\\s]*)?$", e.forward_url)) if e.forward_url != null
    ])
    error_message = "`forward_url` must start with https:// and hold no password or #fragment. Your app checks the forwarder's signature instead of a password."
  }

  validation {
    condition     = alltrue([for e in var.endpoints : can(regex("^https://[^/?#@\\s]+(/[^?#\\s]*)?$", e.public_url)) if e.public_url != null])
    error_message = "`public_url` is the https:// URL as registered with the provider, without its query."
  }

  validation {
    condition     = alltrue(flatten([for e in var.endpoints : [for option in keys(e.options) : can(regex("^[a-z][a-z0-9_]*$", option))]]))
    error_message = "An option's name is lower-case letters, digits and underscores, such as legacy_signature."
  }

  validation {
    condition = alltrue(flatten([for e in var.endpoints : [
      for setting, range in local.endpoint_ranges :
      e[setting] >= range[0] && e[setting] <= range[1] && floor(e[setting]) == e[setting] if e[setting] != null
    ]]))
    error_message = "Use whole numbers within these ranges: ${join(", ", [for setting, range in local.endpoint_ranges : "${setting} ${range[0]} to ${range[1]}"])}."
  }
}

variable "consumers" {
  description = "By consumer function: its memory, the tries that an event gets before it is a dead letter, and extra environment variables. The environment is stored in state, so keep secrets out of it."
  type = map(object({
    memory_mb   = optional(number, 512)
    max_tries   = optional(number, 20)
    environment = optional(map(string), {})
  }))
  default  = {}
  nullable = false

  validation {
    condition     = length(setsubtract(keys(var.consumers), [for e in var.endpoints : e.consumer if e.consumer != "none"])) == 0
    error_message = "Every key must be the `consumer` of some endpoint."
  }

  validation {
    condition     = alltrue([for c in var.consumers : c.memory_mb >= 128 && c.memory_mb <= 10240 && floor(c.memory_mb) == c.memory_mb])
    error_message = "`memory_mb` is a whole number from 128 to 10240."
  }

  validation {
    condition     = alltrue([for c in var.consumers : contains(range(1, 51), c.max_tries)])
    error_message = "`max_tries` is a whole number from 1 to 50, which take about a week: a queue keeps a message for two."
  }
}

variable "alarm_emails" {
  description = "Addresses that get the alarms. Each must confirm by the link that AWS sends. With none, subscribe something to the `alarm_topic_arn` output, or nobody is told."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for address in var.alarm_emails : can(regex("^[^@\\s]+@[^@\\s]+$", address))])
    error_message = "Give plain addresses, such as ops@example.com."
  }
}

variable "architecture" {
  description = "x86_64 or arm64. After a change, every function fails until the next `make deploy`."
  type        = string
  default     = "x86_64"
  nullable    = false

  validation {
    condition     = contains(["x86_64", "arm64"], var.architecture)
    error_message = "Use x86_64 or arm64."
  }
}

variable "retention_days" {
  description = "Days an event is kept, can be replayed and is recognised as a duplicate. A resend after that counts as a new event."
  type        = number
  default     = 35
  nullable    = false

  validation {
    condition     = var.retention_days > 14 && var.retention_days <= 3650 && floor(var.retention_days) == var.retention_days
    error_message = "Use 15 to 3650 whole days: a queued message, kept for 14, must not outlive its event."
  }
}

variable "log_retention_days" {
  description = "Days the logs are kept."
  type        = number
  default     = 30
  nullable    = false

  validation {
    condition     = contains(local.log_retentions, var.log_retention_days)
    error_message = "CloudWatch takes only: ${join(", ", local.log_retentions)}."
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
  type = object({
    requests_per_second = optional(number, 500)
    burst               = optional(number, 1000)
    domain              = optional(object({ name = string, certificate_arn = string }))
  })
  default = null

  validation {
    condition     = var.http_api == null ? true : var.http_api.requests_per_second > 0 && var.http_api.burst >= 1
    error_message = "`requests_per_second` and `burst` must be above 0, or every delivery gets 429."
  }

  validation {
    condition     = try(var.http_api.domain, null) == null ? true : can(regex("^[a-z0-9-]+(\\.[a-z0-9-]+)+$", var.http_api.domain.name))
    error_message = "`domain.name` is a lower-case host name, such as hooks.example.com."
  }
}

variable "functions_dir" {
  description = "Where to look for provider and consumer functions, if this module was copied out of the repository."
  type        = string
  default     = null
}
