# What `glowplug status --json` prints. A new field is added here. None is ever removed, made optional or
# given another type.
$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
required: [ready, namespace, node, configuration, paused, lastRan, capabilities]
properties:
  ready: {type: boolean}
  namespace: {type: string}
  node: {type: [string, "null"]}
  configuration:
    type: object
    additionalProperties: false
    required: [serving, error]
    properties:
      serving: {enum: [current, lastValid, none]}
      error: {type: [string, "null"]}
  paused:
    type: [object, "null"]
    additionalProperties: false
    required: [since, reason]
    properties:
      since: {$ref: "#/$defs/time", type: string}
      reason: {type: string}
  lastRan:
    type: object
    additionalProperties: false
    required: [push, tick, audit]
    properties:
      push: {$ref: "#/$defs/time"}
      tick: {$ref: "#/$defs/time"}
      audit: {$ref: "#/$defs/time"}
      sync: {$ref: "#/$defs/time"}
  warnings: {type: array, items: {$ref: "#/$defs/outcome"}}
  capabilities:
    type: object
    additionalProperties: false
    properties:
      warm:
        $ref: "#/$defs/capability"
        properties: {items: {items: {properties: {facts: {$ref: "#/$defs/warmFacts"}}}}}
      pullSecrets:
        $ref: "#/$defs/capability"
        properties: {items: {items: {properties: {facts: {$ref: "#/$defs/pullSecretsFacts"}}}}}
      catalogs:
        $ref: "#/$defs/capability"
        properties: {items: {items: {properties: {facts: {$ref: "#/$defs/catalogsFacts"}}}}}
      vmImages:
        $ref: "#/$defs/capability"
        properties: {items: {items: {properties: {facts: {$ref: "#/$defs/vmImagesFacts"}}}}}
      che:
        $ref: "#/$defs/capability"
        properties: {items: {items: {properties: {facts: {$ref: "#/$defs/cheFacts"}}}}}
      report: {$ref: "#/$defs/capability"}

$defs:
  time:
    type: [string, "null"]
    pattern: '^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$'
  strings:
    type: array
    items: {type: string}
  count: # A catalog's facts are the keys of a ConfigMap, so its numbers are strings.
    type: string
    pattern: '^\d+$'

  capability:
    type: object
    additionalProperties: false
    required: [ready, items, outcomes]
    properties:
      ready: {type: boolean}
      summary: {type: string}
      items: {type: array, items: {$ref: "#/$defs/item"}}
      outcomes: {type: array, items: {$ref: "#/$defs/outcome"}}
  item:
    type: object
    additionalProperties: false
    required: [name, ready, total, detail, facts]
    properties:
      name: {type: string}
      ready: {type: integer}
      total: {type: integer}
      detail: {type: string}
      facts: {type: object}
  outcome:
    type: object
    additionalProperties: false
    required: [state, subject, reason, message, fix]
    properties:
      state: {enum: [failed, waiting, done]}
      subject: {type: string}
      reason: {type: string}
      message: {type: string}
      fix: {type: string}

  warmFacts:
    additionalProperties: false
    required: [rules]
    dependentRequired: # Once the image has been looked up in its registry.
      digest: [bytes, checked]
    properties:
      rules: {$ref: "#/$defs/strings"}
      digest: {type: [string, "null"]}
      bytes: {type: [integer, "null"]}
      checked: {type: boolean}
      why: {type: string}
  pullSecretsFacts:
    additionalProperties: false
    required: [expires, lacking]
    properties:
      expires: {$ref: "#/$defs/time"}
      lacking: {$ref: "#/$defs/strings"}
  catalogsFacts:
    additionalProperties: false
    required: [phase, message, ref]
    dependentRequired: # Once the catalog has content.
      digest: [image, contentURL, unpackedAt, packages, channels, bundles, objects, files, bytes]
    properties:
      phase: {enum: [Pending, Unpacking, Unpacked, Failing]}
      message: {type: string}
      ref: {type: string}
      digest: {type: string}
      image: {type: string}
      contentURL: {type: string}
      unpackedAt: {$ref: "#/$defs/time", type: string}
      packages: {$ref: "#/$defs/count"}
      channels: {$ref: "#/$defs/count"}
      bundles: {$ref: "#/$defs/count"}
      objects: {$ref: "#/$defs/count"}
      files: {$ref: "#/$defs/count"}
      bytes: {$ref: "#/$defs/count"}
  vmImagesFacts:
    additionalProperties: false
    required: [wanted, provider, vmType, id, built, job]
    properties:
      wanted: {type: [boolean, "null"]}
      provider: {type: string}
      vmType: {type: string}
      id: {type: string}
      built: {$ref: "#/$defs/strings"}
      job: {type: string}
  cheFacts:
    additionalProperties: false
    required: [mode]
    properties:
      mode: {enum: [native, olm]}
      images: {type: object, additionalProperties: {type: string}}
      rules: {$ref: "#/$defs/strings"}
      managedByChe: {type: boolean}
    anyOf:
      - properties: {mode: {const: native}}
        required: [images, rules]
      - properties: {mode: {const: olm}, managedByChe: {const: false}}
        required: [managedByChe, images]
      - properties: {mode: {const: olm}, managedByChe: {const: true}}
        required: [managedByChe]
