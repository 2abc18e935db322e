# Copies a prebuilt gallery image into a gallery of its own, or deletes such a copy.
# Azure makes no version straight from a community gallery: it goes through a disk and a managed image.
set -eu
export AZURE_CORE_COLLECT_TELEMETRY=false AZURE_CORE_ONLY_SHOW_ERRORS=true AZURE_CORE_OUTPUT=none

name="glowplug_podvm_$GLOWPLUG_BUILD" # A gallery's name may have no dash.
compute="/subscriptions/$AZURE_SUBSCRIPTION_ID/resourceGroups/$AZURE_RESOURCE_GROUP/providers/Microsoft.Compute"
disk="$compute/disks/$name"
managed="$compute/images/$name"
gallery="$compute/galleries/$name"
definition="$gallery/images/podvm"
version="$definition/versions/1.0.0"

fail() {
  echo "$*" >&2
  exit 1
}

login() {
  if [ -n "${AZURE_CLIENT_SECRET:-}" ]; then
    proof="--password=$AZURE_CLIENT_SECRET"
  else
    proof="--federated-token=$(cat "$AZURE_FEDERATED_TOKEN_FILE")"
  fi
  az login --service-principal --username "$AZURE_CLIENT_ID" "$proof" --tenant "$AZURE_TENANT_ID"
  az account set --subscription "$AZURE_SUBSCRIPTION_ID"
}

# look ID QUERY: sets $found to the answer, or to "absent".
# The CLI exits with 3 for any 404, even a proxy's, so only Azure's own error code counts as absent.
look() {
  code=0
  found=$(az resource show --ids "$1" --query "$2" --output tsv 2>error) || code=$?
  [ "$code" != 0 ] || return 0
  case "$code $(cat error)" in
    "3 "*"(NotFound)"* | "3 "*"ResourceNotFound)"* | "3 "*"(ResourceGroupNotFound)"*) found=absent ;;
    *) fail "$(cat error)" ;;
  esac
}

# remove ID...: deletes each that is there and carries this build's tag.
remove() {
  for id in "$@"; do
    look "$id" 'tags."glowplug-build"'
    [ "$found" != absent ] || continue
    [ "$found" = "$GLOWPLUG_BUILD" ] || fail "$id lacks the tag glowplug-build=$GLOWPLUG_BUILD, so it is left alone"
    # A parent still counts a child that has just been deleted.
    az resource delete --ids "$id" || { sleep 30 && az resource delete --ids "$id"; }
  done
}

# new ID COMMAND...: runs `az COMMAND` unless an earlier try has made it.
new() {
  id=$1
  shift
  look "$id" properties.provisioningState
  while [ "$found" = Creating ] || [ "$found" = Updating ]; do
    sleep 15
    look "$id" properties.provisioningState
  done
  [ "$found" != Succeeded ] || return 0
  if ! az "$@" --resource-group "$AZURE_RESOURCE_GROUP" --location "$AZURE_REGION" \
    --tags "glowplug-build=$GLOWPLUG_BUILD" 2>cause; then
    cat cause >&2
    remove "$version" "$definition" "$gallery" "$managed" "$disk"
    fail "az $1 $2 failed: $(head -n 1 cause)"
  fi
}

create() {
  login
  features=""
  [ "$GLOWPLUG_VM_TYPE" != CVM ] || features="--features SecurityType=ConfidentialVmSupported"
  new "$disk" disk create --name "$name" --gallery-image-reference "$GLOWPLUG_SOURCE_IMAGE" \
    --hyper-v-generation V2
  new "$managed" image create --name "$name" --source "$disk" --os-type Linux --hyper-v-generation V2
  new "$gallery" sig create --gallery-name "$name"
  # shellcheck disable=SC2086
  new "$definition" sig image-definition create --gallery-name "$name" --gallery-image-definition podvm \
    --publisher glowplug --offer podvm --sku "$GLOWPLUG_VM_TYPE" --os-type Linux --os-state Generalized \
    --hyper-v-generation V2 $features
  new "$version" sig image-version create --gallery-name "$name" --gallery-image-definition podvm \
    --gallery-image-version 1.0.0 --managed-image "$managed"
  remove "$managed" "$disk"
  echo "$version" >image-id
}

delete() {
  login
  # The id says where the image is, even if the settings have changed since.
  gallery=${AZURE_IMAGE_ID%/images/podvm/versions/1.0.0}
  compute=${gallery%"/galleries/$name"}
  if [ "$compute" = "$gallery" ]; then # Another Job made it.
    remove "$AZURE_IMAGE_ID"
  else
    remove "$AZURE_IMAGE_ID" "$gallery/images/podvm" "$gallery" "$compute/images/$name" "$compute/disks/$name"
  fi
  echo "$AZURE_IMAGE_ID is gone"
}
