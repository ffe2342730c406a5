# From the lists of claims, volumes and classes, prints the requests that are due: DIRECTORY BYTES METHOD PATH BODY.

def provisioner: "tenantry.dev/directory";

# The API server prints quantities in a canonical form: digits, then a suffix or an exponent.
def bytes:
  capture("^(?<digits>[0-9]+(e-?[0-9]+)?)(?<prefix>[mkKMGTPE]?)(?<binary>i?)$")
  | (.digits | tonumber) * pow(
      if .binary == "i" then 1024 else 1000 end;
      {m: -1, "": 0, k: 1, K: 1, M: 2, G: 3, T: 4, P: 5, E: 6}[.prefix]);

def volume_name: "pvc-\(.metadata.uid)";

def requested: .spec.resources.requests.storage | bytes | ceil;

# Made from the volume's name, so that no edit to a volume can have another directory deleted.
def directory: "\(if .spec.local.path | startswith($sized_root + "/") then $sized_root else $root end)/\(.metadata.name)";

def provision($class):
  .metadata.annotations["volume.kubernetes.io/selected-node"] as $node
  | "\(if $class.parameters.fileSystem == "tmpfs" then $sized_root else $root end)/\(volume_name)" as $directory
  | [$directory, requested, "POST", "/api/v1/persistentvolumes", {
      metadata: {name: volume_name, annotations: {"pv.kubernetes.io/provisioned-by": provisioner}},
      spec: {
        capacity: {storage: .spec.resources.requests.storage},
        accessModes: .spec.accessModes,
        storageClassName: $class.metadata.name,
        persistentVolumeReclaimPolicy: $class.reclaimPolicy,
        claimRef: (.metadata | {namespace, name, uid}),
        local: {path: $directory},
        # A class that binds at once selects no node, and every node sees the directory.
        nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [
          {key: "kubernetes.io/hostname"} + if $node then {operator: "In", values: [$node]} else {operator: "Exists"} end
        ]}]}}
      }
    }];

def grow($volume):
  {capacity: {storage: .spec.resources.requests.storage}} as $wanted
  | def short: (.capacity.storage | bytes) < ($wanted.capacity.storage | bytes);
    (select($volume.spec | short)
      | [($volume | directory), requested, "PATCH", "/api/v1/persistentvolumes/\(.spec.volumeName)", {spec: $wanted}]),
    (select(.status | short)
      | [($volume | directory), requested, "PATCH",
         "/api/v1/namespaces/\(.metadata.namespace)/persistentvolumeclaims/\(.metadata.name)/status",
         {status: $wanted}]);

def ours: .metadata.annotations["pv.kubernetes.io/provisioned-by"] == provisioner;

map(.items) as [$claims, $all_volumes, $all_classes]
| INDEX($all_volumes[] | select(ours); .metadata.name) as $volumes
| INDEX($all_classes[] | select(.provisioner == provisioner); .metadata.name) as $classes
| (
    # The volume controller sets this annotation once the claim is due a volume.
    ($claims[]
      | select(.metadata.annotations["volume.kubernetes.io/storage-provisioner"] == provisioner)
      | select((.spec.volumeName or .metadata.deletionTimestamp or $volumes[volume_name]) | not)
      | ($classes[.spec.storageClassName // ""] // empty) as $class
      | select($class.volumeBindingMode == "Immediate" or .metadata.annotations["volume.kubernetes.io/selected-node"])
      | provision($class)),
    ($claims[] | select(.status.phase == "Bound") | grow($volumes[.spec.volumeName] // empty)),
    ($volumes[]
      | select(.status.phase == "Released" and .spec.persistentVolumeReclaimPolicy == "Delete")
      | select(.metadata.deletionTimestamp | not)
      | [directory, 0, "DELETE", "/api/v1/persistentvolumes/\(.metadata.name)", {}])
  )
| map(tostring) | join(" ")
