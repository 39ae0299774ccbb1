;; The CPU and memory limits, inside the module so that they cost next to nothing.
;; scripts/build/lua-module.ts adds these fields to wasmoon's module. layout.ts explains the addresses and offsets.

(global $STATE i32 (i32.const 16))
(global $USED_BYTES i32 (i32.const 20))
(global $LIMIT_BYTES i32 (i32.const 24))
(global $CACHED_BYTES i32 (i32.const 28))
(global $FREE_LISTS i32 (i32.const 32))

;; ---- CPU: every loop in the module takes one step, and every copy one step for each 16 bytes.

(global $STEPS_PER_CHECK i32 (i32.const 100000))
(global $steps_left (mut i32) (i32.const 0))

(func $steps_used_up
  (global.set $steps_left (global.get $STEPS_PER_CHECK))
  (call $check_cpu))

;; The next loop notices if this takes the count below zero.
(func $spend_bytes (param $size i32)
  (global.set $steps_left (i32.sub (global.get $steps_left) (i32.shr_u (local.get $size) (i32.const 4)))))

;; Stands in for memory.copy, which V8 runs as a call into C++: slow for a short string.
(func $copy (export "copy") (param $to i32) (param $from i32) (param $size i32)
  (local $last i32)
  (local $tail i64)
  (if (i32.le_u (i32.sub (local.get $size) (i32.const 8)) (i32.const 8))
    (then
      (local.set $last (i32.sub (local.get $size) (i32.const 8)))
      (local.set $tail (i64.load (i32.add (local.get $from) (local.get $last))))
      (i64.store (local.get $to) (i64.load (local.get $from)))
      (i64.store (i32.add (local.get $to) (local.get $last)) (local.get $tail))
      (return)))
  (call $spend_bytes (local.get $size))
  (memory.copy (local.get $to) (local.get $from) (local.get $size)))

(func $fill (param $to i32) (param $byte i32) (param $size i32)
  (call $spend_bytes (local.get $size))
  (memory.fill (local.get $to) (local.get $byte) (local.get $size)))

;; ---- Memory: Lua's allocator. Freed small blocks wait in a list for their size, in steps of 8 bytes, so that the
;; garbage of one record serves the next without malloc. The lists are bounded, so they cannot fragment the heap.

(global $SMALL_BYTES i32 (i32.const 512))
(global $MAX_CACHED_BYTES i32 (i32.const 524288))

(func $round_up (param $size i32) (result i32)
  (i32.and (i32.add (local.get $size) (i32.const 7)) (i32.const -8)))

(func $free_list (param $rounded i32) (result i32)
  (i32.add (global.get $FREE_LISTS) (i32.shr_u (local.get $rounded) (i32.const 1))))

(func $add_to (param $counter i32) (param $amount i32)
  (i32.store (local.get $counter) (i32.add (i32.load (local.get $counter)) (local.get $amount))))

(func $subtract_from (param $counter i32) (param $amount i32)
  (i32.store (local.get $counter) (i32.sub (i32.load (local.get $counter)) (local.get $amount))))

(func $fits (param $size i32) (result i32)
  (i64.le_s
    (i64.add (i64.extend_i32_u (i32.load (global.get $USED_BYTES))) (i64.extend_i32_u (local.get $size)))
    (i64.extend_i32_s (i32.load (global.get $LIMIT_BYTES)))))

;; Collects all garbage, and ends the VM if `size` more bytes still do not fit.
(func $make_room (export "makeRoom") (param $size i32)
  (local $L i32)
  (local.set $L (i32.load (global.get $STATE)))
  ;; Lua forbids a collection while it moves its stack (gcstopem). The next allocation makes up for it.
  (if (i32.load8_u offset=79 (i32.load offset=16 (local.get $L))) (then (return)))
  (call $luaC_fullgc (local.get $L) (i32.const 1))
  (if (i32.eqz (call $fits (local.get $size))) (then (call $out_of_memory))))

(func $count (param $size i32)
  (if (i32.eqz (call $fits (local.get $size))) (then (call $make_room (local.get $size))))
  (call $add_to (global.get $USED_BYTES) (local.get $size)))

(func $checked (param $block i32) (result i32)
  (if (i32.eqz (local.get $block)) (then (call $out_of_memory)))
  (local.get $block))

(func $acquire (param $size i32) (result i32)
  (local $list i32)
  (local $block i32)
  (call $count (local.get $size))
  (local.set $size (call $round_up (local.get $size)))
  (if (i32.le_u (local.get $size) (global.get $SMALL_BYTES))
    (then
      (local.set $list (call $free_list (local.get $size)))
      (if (local.tee $block (i32.load (local.get $list)))
        (then
          (i32.store (local.get $list) (i32.load (local.get $block)))
          (call $subtract_from (global.get $CACHED_BYTES) (local.get $size))
          (return (local.get $block))))))
  (call $checked (call $malloc (local.get $size))))

(func $release (param $block i32) (param $size i32)
  (local $list i32)
  (if (i32.eqz (local.get $block)) (then (return)))
  (call $subtract_from (global.get $USED_BYTES) (local.get $size))
  (if (i32.or
        (i32.gt_u (local.get $size) (global.get $SMALL_BYTES))
        (i32.gt_u (i32.load (global.get $CACHED_BYTES)) (global.get $MAX_CACHED_BYTES)))
    (then
      (call $free (local.get $block))
      (return)))
  (local.set $size (call $round_up (local.get $size)))
  (local.set $list (call $free_list (local.get $size)))
  (i32.store (local.get $block) (i32.load (local.get $list)))
  (i32.store (local.get $list) (local.get $block))
  (call $add_to (global.get $CACHED_BYTES) (local.get $size)))

;; A lua_Alloc that never refuses: it ends the VM instead, so no pcall sees a memory error.
(func $allocate (param $unused i32) (param $block i32) (param $old i32) (param $new i32) (result i32)
  (if (i32.eqz (local.get $new))
    (then
      (call $release (local.get $block) (local.get $old))
      (return (i32.const 0))))
  (if (i32.eqz (local.get $block)) (then (return (call $acquire (local.get $new)))))
  (if (i32.gt_u (local.get $new) (local.get $old))
    (then (call $count (i32.sub (local.get $new) (local.get $old))))
    (else (call $subtract_from (global.get $USED_BYTES) (i32.sub (local.get $old) (local.get $new)))))
  (call $checked (call $realloc (local.get $block) (call $round_up (local.get $new)))))
