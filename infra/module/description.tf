# hookctl and `make deploy` learn the stack from these, so neither needs Terraform or its state.

resource "aws_ssm_parameter" "stack" {
  name = "${local.parameter_prefix}/stack"
  type = "String"
  tags = local.tags

  insecure_value = jsonencode({
    version          = 1
    table            = aws_dynamodb_table.events.name
    bucket           = local.bucket
    queue_url_prefix = local.queue_url_prefix
    retention_days   = var.retention_days

    placeholder_sha256 = filebase64sha256(local.placeholder)
  })
}

resource "aws_ssm_parameter" "endpoint" {
  for_each = local.endpoints

  name = "${local.parameter_prefix}/endpoints/${each.key}"
  type = "String"
  tags = local.tags

  insecure_value = jsonencode({
    function       = each.value.function
    url            = local.urls[each.key]
    public_url     = each.value.public_url
    tolerance_secs = each.value.tolerance_secs
    options        = each.value.options
    # That of the default route, and those of the rest.
    consumer        = contains(keys(local.routes), each.key) ? local.routes[each.key].consumer : "none"
    other_consumers = distinct([for r in values(local.routes) : r.consumer if r.endpoint == each.key && r.name != "default"])
  })
}
