%YAML 1.1
%TAG !e! tag:example.com,2000:
---
plain: a long plain scalar
  that goes on   # and a comment
'single''s': "double \t \u263A \x41
  folded"
literal: |+
  one
   two

folded: >-
  some text that is long enough to be folded again when it is written out by the emitter once more

  more
? [complex, {key: 1}]
: !e!thing%21 &a {x: [1, 2, a: b], y: ~}
list:
- *a
- - nested
  - k: v
...
