terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "~> 6.29"
    }
  }
}

# The account and region come from your shell, as they do for `make deploy` and hookctl.
provider "aws" {}

# The stack is described in webhooks.yaml. For a second stack, copy this directory and name another file.
module "stack_file" {
  source = "../stack-file"
  path   = "${path.module}/../../webhooks.yaml"
}

module "webhooks" {
  source = "../module"

  name                = module.stack_file.settings.name
  endpoints           = module.stack_file.settings.endpoints
  consumers           = module.stack_file.settings.consumers
  alarm_emails        = module.stack_file.settings.alarm_emails
  architecture        = module.stack_file.settings.architecture
  retention_days      = module.stack_file.settings.retention_days
  log_retention_days  = module.stack_file.settings.log_retention_days
  deletion_protection = module.stack_file.settings.deletion_protection
  dashboard           = module.stack_file.settings.dashboard
  http_api            = module.stack_file.settings.http_api
  functions_dir       = module.stack_file.settings.functions_dir
}

output "urls" {
  description = "The URL to give each endpoint's provider."
  value       = module.webhooks.urls
}

output "queues" {
  description = "Each route's queue and dead-letter queue, and the function that reads it."
  value       = module.webhooks.queues
}

output "next_steps" {
  description = "The commands that make a new stack or endpoint live."
  value       = module.webhooks.next_steps
}
