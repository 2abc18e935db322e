# Copies a prebuilt AMI into this account and region, or deletes such a copy.
set -eu
export AWS_PAGER="" AWS_DEFAULT_OUTPUT=text AWS_RETRY_MODE=standard AWS_MAX_ATTEMPTS=10
export AWS_EC2_METADATA_DISABLED=true # Never fall back on the node's role.

name="glowplug-podvm-$GLOWPLUG_BUILD"
tag="Key=glowplug-build,Value=$GLOWPLUG_BUILD"
tagged="Name=tag:glowplug-build,Values=$GLOWPLUG_BUILD"

fail() {
  echo "$*" >&2
  exit 1
}

# images FIELD FILTER...: with a filter, an image that is gone is an empty answer, and an error is an error.
images() {
  field=$1
  shift
  aws ec2 describe-images --owners self --include-disabled --filters "$@" \
    --query "Images[?State!='deregistered'].$field"
}

# Deletes all that carries this build's tag. Snapshots are found by the tag, as their image may be gone.
remove() {
  ids=$(images ImageId "$tagged")
  for id in $ids; do
    aws ec2 deregister-image --image-id "$id"
  done
  ids=$(aws ec2 describe-snapshots --owner-ids self --filters "$tagged" --query 'Snapshots[].SnapshotId')
  for id in $ids; do
    aws ec2 delete-snapshot --snapshot-id "$id"
  done
}

create() {
  # An earlier try may have started the copy.
  image=$(images ImageId "Name=name,Values=$name")
  if [ -z "$image" ]; then
    image=$(aws ec2 copy-image --name "$name" --description "Pod VM image, from $GLOWPLUG_SOURCE_IMAGE" \
      --source-image-id "$GLOWPLUG_SOURCE_IMAGE" --source-region "${GLOWPLUG_SOURCE_REGION:-$AWS_REGION}" \
      --tag-specifications "ResourceType=image,Tags=[{$tag}]" "ResourceType=snapshot,Tags=[{$tag}]" \
      --query ImageId)
  fi
  echo "waiting for $image"
  while :; do
    state=$(images State "Name=image-id,Values=$image")
    case $state in
      available) break ;;
      pending | transient | "") sleep 15 ;; # A new image is not listed at once.
      *)
        cause=$(images StateReason.Message "Name=image-id,Values=$image")
        remove
        fail "the copy of $GLOWPLUG_SOURCE_IMAGE is $state: $cause"
        ;;
    esac
  done
  # Deleting depends on the tag, so make sure of it on every snapshot that the image has ended up with.
  snapshots=$(images 'BlockDeviceMappings[][].Ebs.SnapshotId' "Name=image-id,Values=$image")
  # shellcheck disable=SC2086
  aws ec2 create-tags --resources "$image" $snapshots --tags "$tag"
  echo "$image" >image-id
}

delete() {
  found=$(images ImageId "Name=image-id,Values=$PODVM_AMI_ID")
  ours=$(images ImageId "Name=image-id,Values=$PODVM_AMI_ID" "$tagged")
  [ "$found" = "$ours" ] || fail "$PODVM_AMI_ID lacks the tag glowplug-build=$GLOWPLUG_BUILD, so it is left alone"
  remove
  echo "$PODVM_AMI_ID is gone"
}
