;; Makes whole tables from values on the stack, so that each costs JavaScript one call and is sized once.
;; A new table is white, and stays so until the collector's next step, so filling it needs no write barrier.

(global $INTEGER_TAG i32 (i32.const 3))
(global $TABLE_TAG i32 (i32.const 69))
(global $ABSENT_TAG i32 (i32.const 32))

(func $top (param $L i32) (result i32)
  (i32.load offset=12 (local.get $L)))

(func $copy_value (param $to i32) (param $from i32)
  (i64.store (local.get $to) (i64.load (local.get $from)))
  (i32.store8 offset=8 (local.get $to) (i32.load8_u offset=8 (local.get $from))))

;; Makes `table` the value in `slot`, and that the top of the stack.
(func $leave_table (param $L i32) (param $slot i32) (param $table i32)
  (i32.store (local.get $slot) (local.get $table))
  (i32.store8 offset=8 (local.get $slot) (global.get $TABLE_TAG))
  (i32.store offset=12 (local.get $L) (i32.add (local.get $slot) (i32.const 16))))

(func $push_table (param $L i32) (result i32)
  (local $table i32)
  (local.set $table (call $luaH_new (local.get $L)))
  (call $leave_table (local.get $L) (call $top (local.get $L)) (local.get $table))
  (local.get $table))

(func $collect_garbage_if_due (param $L i32)
  (if (i32.gt_s (i32.load offset=12 (i32.load offset=16 (local.get $L))) (i32.const 0))
    (then (call $luaC_step (local.get $L)))))

(func (export "collectSequence") (param $L i32) (param $count i32)
  (local $size i32)
  (local $first i32)
  (local $table i32)
  (local.set $size (i32.shl (local.get $count) (i32.const 4)))
  (local.set $first (i32.sub (call $top (local.get $L)) (local.get $size)))
  (local.set $table (call $push_table (local.get $L)))
  (if (local.get $count)
    (then
      (i32.store offset=12 (local.get $table) (call $luaM_malloc_ (local.get $L) (local.get $size) (i32.const 0)))
      (i32.store offset=8 (local.get $table) (local.get $count))
      (call $copy (i32.load offset=12 (local.get $table)) (local.get $first) (local.get $size))))
  (call $leave_table (local.get $L) (local.get $first) (local.get $table))
  (call $collect_garbage_if_due (local.get $L)))

(func (export "collectEntries") (param $L i32) (param $count i32) (result i32)
  (local $end i32)
  (local $first i32)
  (local $key i32)
  (local $value i32)
  (local $table i32)
  (local $slot i32)
  (local $entries i32)
  (local.set $end (call $top (local.get $L)))
  (local.set $first (i32.sub (local.get $end) (i32.shl (local.get $count) (i32.const 5))))
  (local.set $table (call $push_table (local.get $L)))
  (call $luaH_resize (local.get $L) (local.get $table) (i32.const 0) (local.get $count))
  ;; Forget that a new table has no metamethods: this one may serve as a metatable.
  (i32.store8 offset=6 (local.get $table) (i32.const 0))
  (local.set $key (local.get $first))
  (loop $pairs
    (if (i32.lt_u (local.get $key) (local.get $end))
      (then
        (local.set $value (i32.add (local.get $key) (i32.const 16)))
        (if (i32.load8_u offset=8 (local.get $value))
          (then
            (local.set $slot (call $luaH_get (local.get $table) (local.get $key)))
            (if (i32.eq (i32.load8_u offset=8 (local.get $slot)) (global.get $ABSENT_TAG))
              (then
                (call $luaH_newkey (local.get $L) (local.get $table) (local.get $key) (local.get $value))
                (local.set $entries (i32.add (local.get $entries) (i32.const 1))))
              (else (call $copy_value (local.get $slot) (local.get $value))))))
        (local.set $key (i32.add (local.get $key) (i32.const 32)))
        (br $pairs))))
  (call $leave_table (local.get $L) (local.get $first) (local.get $table))
  (call $collect_garbage_if_due (local.get $L))
  (local.get $entries))

;; Pushes a copy of a table that has no array part. Nodes link by distance, so they can be copied as they are.
(func $push_clone (param $L i32) (param $template i32) (result i32)
  (local $table i32)
  (local $size i32)
  (local $nodes i32)
  (local.set $table (call $push_table (local.get $L)))
  (local.set $size (i32.shl (i32.const 24) (i32.load8_u offset=7 (local.get $template))))
  (local.set $nodes (call $luaM_malloc_ (local.get $L) (local.get $size) (i32.const 0)))
  (call $copy (local.get $nodes) (i32.load offset=16 (local.get $template)) (local.get $size))
  (i32.store16 offset=6 (local.get $table) (i32.load16_u offset=6 (local.get $template)))
  (i32.store offset=16 (local.get $table) (local.get $nodes))
  (i32.store offset=20 (local.get $table) (i32.add (local.get $nodes) (local.get $size)))
  (local.get $table))

;; In `shape`, each value is the distance of its replacement from the first of the `count` values.
(func (export "collectShape") (param $L i32) (param $shape i32) (param $count i32)
  (local $first i32)
  (local $table i32)
  (local $node i32)
  (local $end i32)
  (local.set $first (i32.sub (call $top (local.get $L)) (i32.shl (local.get $count) (i32.const 4))))
  (local.set $table (call $push_clone (local.get $L) (local.get $shape)))
  (local.set $node (i32.load offset=16 (local.get $table)))
  (local.set $end (i32.load offset=20 (local.get $table)))
  (loop $nodes
    (if (i32.eq (i32.load8_u offset=8 (local.get $node)) (global.get $INTEGER_TAG))
      (then (call $copy_value (local.get $node) (i32.add (local.get $first) (i32.load (local.get $node))))))
    (br_if $nodes (i32.lt_u (local.tee $node (i32.add (local.get $node) (i32.const 24))) (local.get $end))))
  (call $leave_table (local.get $L) (local.get $first) (local.get $table))
  (call $collect_garbage_if_due (local.get $L)))

;; `index` is the distance of the __index node from the first one in `template`.
(func (export "wrapInProxy") (param $L i32) (param $template i32) (param $index i32)
  (local $contents i32)
  (local $metatable i32)
  (local $proxy i32)
  (local.set $contents (i32.sub (call $top (local.get $L)) (i32.const 16)))
  (local.set $metatable (call $push_clone (local.get $L) (local.get $template)))
  (call $copy_value (i32.add (i32.load offset=16 (local.get $metatable)) (local.get $index)) (local.get $contents))
  (local.set $proxy (call $luaH_new (local.get $L)))
  (i32.store offset=24 (local.get $proxy) (local.get $metatable))
  (call $leave_table (local.get $L) (local.get $contents) (local.get $proxy))
  (call $collect_garbage_if_due (local.get $L)))

;; These two take the position as 32 bits, because a 64-bit one would cost JavaScript a BigInt.
(func (export "setElement") (param $L i32) (param $table i32) (param $position i32)
  (call $lua_rawseti (local.get $L) (local.get $table) (i64.extend_i32_u (local.get $position))))

(func (export "pushElement") (param $L i32) (param $table i32) (param $position i32)
  (drop (call $lua_rawgeti (local.get $L) (local.get $table) (i64.extend_i32_u (local.get $position)))))

(func (export "lengthOf") (param $L i32) (param $table i32) (result i32)
  (i32.wrap_i64 (call $lua_rawlen (local.get $L) (local.get $table))))
