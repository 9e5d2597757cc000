"""Translates boto3 exceptions into messages with a cause and a remediation."""

from botocore import exceptions as boto


class ListingTruncated(boto.BotoCoreError):
    """A listing is truncated, but the response has no continuation token."""


_WRONG_REGION = "the store expects another region. Set s3.region"
_STORE_FULL = "the store is full. Add storage capacity or raise the quota"
_MESSAGE_BY_CODE = {
    "InvalidAccessKeyId": (
        "the store does not know the access key. Check s3.access_key. With s3.endpoint, instance, container "
        "and web-identity roles are not used: for a role, set AWS_ENDPOINT_URL_S3 and --store s3 instead"
    ),
    "SignatureDoesNotMatch": (
        "the signature was rejected. Check s3.secret_key; for an old store, set s3.signature_version to v2"
    ),
    "AccessDenied": (
        "access is denied. Check the keys, their read, write, list and delete permissions, "
        "and that the bucket does not belong to another account"
    ),
    "BucketAlreadyExists": "the bucket name belongs to another account. Choose another in the s3 settings",
    "InvalidObjectState": "the object is in an archive storage class. Restore it before reading",
    "InvalidToken": "the session token is invalid. Check AWS_SESSION_TOKEN, or renew the credentials",
    "RequestTimeout": "the upload stalled and the store closed the connection. Check the network",
    "ExpiredToken": "the credentials have expired. Renew them",
    "RequestTimeTooSkewed": "the clocks of this host and the store differ too much. Synchronize them",
    "NoSuchBucket": "the bucket does not exist. Create it, or correct its name in the s3 settings",
    "InvalidBucketName": "the bucket name is invalid. Use 3 to 63 lower-case letters, digits or hyphens",
    "AuthorizationHeaderMalformed": _WRONG_REGION,
    "IllegalLocationConstraintException": _WRONG_REGION,
    "InvalidLocationConstraint": _WRONG_REGION,
    "InvalidRegion": _WRONG_REGION,
    "PermanentRedirect": _WRONG_REGION,
    "BadDigest": "the object was corrupted in transit. Check the network and any proxy",
    "EntityTooLarge": "the object is larger than the store or its proxy accepts. Raise that limit",
    "SlowDown": "the store is throttling requests. Wait, or use fewer workers",
    "QuotaExceeded": _STORE_FULL,
    "XMinioStorageFull": _STORE_FULL,
}
_SEAWEEDFS_HINT = (
    "SeaweedFS fails this way when it has no free volume (each bucket uses seven): raise its -volume.max, "
    "free disk space, or use one name for both buckets"
)
_MESSAGE_BY_TYPE: dict[type[Exception], str] = {
    boto.NoCredentialsError: "no credentials were found. Set s3.access_key and s3.secret_key",
    boto.SSLError: "TLS failed. Check s3.use_ssl, and set s3.ca_file if the certificate is from your own CA",
    boto.ProxyConnectionError: "the proxy cannot be reached. Check HTTPS_PROXY, HTTP_PROXY and NO_PROXY",
    boto.ConnectTimeoutError: "connecting timed out. Check s3.endpoint and the network",
    boto.EndpointConnectionError: (
        "the connection was refused or the host is unknown. Start the store, or correct s3.endpoint"
    ),
    boto.ReadTimeoutError: f"the store did not respond within s3.timeout. Check its log. {_SEAWEEDFS_HINT}",
    boto.HTTPClientError: "the connection was closed. Check that the store is running, and s3.use_ssl",
    ListingTruncated: "only the first page was listed: the store lacks ListObjectsV2. Upgrade the store",
    boto.IncompleteReadError: "the response body is incomplete. Check that the store is running",
}


def get_error_code(error: boto.ClientError) -> str:
    return error.response.get("Error", {}).get("Code") or ""


def get_http_status(error: boto.ClientError) -> int:
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)


def describe_error(error: Exception) -> str:
    """Return the cause and remediation of `error`. The server's message is omitted: it may contain a key."""
    if isinstance(error, boto.ClientError):
        return _describe_response(error)
    for error_type, message in _MESSAGE_BY_TYPE.items():
        if isinstance(error, error_type):
            return message
    if isinstance(error, OSError):
        return f"{error}. Check that file and its disk"
    return f"the request failed with {type(error).__name__}. Check the s3 settings and the store's log"


def _describe_response(error: boto.ClientError) -> str:
    code, status = get_error_code(error), get_http_status(error)
    if code in _MESSAGE_BY_CODE:
        return _MESSAGE_BY_CODE[code]
    summary = f"the store returned HTTP {status} {'' if code.isdigit() else code[:60]}".strip()
    if code.startswith("KMS."):
        return f"{summary}. Check the state of the bucket's KMS key and the permission to use it"
    if status < 500:
        return f"{summary}. Check that s3.endpoint is its S3 port, then s3.use_ssl and s3.signature_version"
    if "SeaweedFS" in error.response["ResponseMetadata"].get("HTTPHeaders", {}).get("server", ""):
        return f"{summary}. Check its log. {_SEAWEEDFS_HINT}"
    return f"{summary}. Check its log or its provider's status page"
