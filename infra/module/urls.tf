# A public Function URL answers 403 unless it has both of these permissions.
resource "aws_lambda_permission" "url" {
  for_each = local.endpoints

  statement_id           = "PublicUrl"
  function_name          = aws_lambda_function.function[each.key].function_name
  action                 = "lambda:InvokeFunctionUrl"
  principal              = "*"
  function_url_auth_type = "NONE"
}

resource "aws_lambda_permission" "invoke_by_url" {
  for_each = local.endpoints

  statement_id  = "InvokeByUrlOnly"
  function_name = aws_lambda_function.function[each.key].function_name
  action        = "lambda:InvokeFunction"
  principal     = "*"
  # Without this, anyone could call the function directly with an event of their own making.
  invoked_via_function_url = true
}

resource "aws_lambda_function_url" "endpoint" {
  for_each = local.endpoints

  function_name      = aws_lambda_function.function[each.key].function_name
  authorization_type = "NONE"

  # Creating a URL also edits the function's policy, and Lambda refuses two edits at once.
  depends_on = [aws_lambda_permission.url, aws_lambda_permission.invoke_by_url]
}

locals {
  urls = { for name in keys(local.endpoints) : name => (
    var.http_api == null ? aws_lambda_function_url.endpoint[name].function_url : "${local.api_url}/${name}"
  ) }
}
