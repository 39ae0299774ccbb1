;; Calls between JavaScript and Lua. Function pointers index the module's table, which the build extends by two.

(elem (i32.const 198) $allocate $host_function)
(global $ALLOCATE i32 (i32.const 198))
(global $HOST_FUNCTION i32 (i32.const 199))

(func (export "newState") (result i32)
  (i32.store (global.get $STATE) (call $lua_newstate (global.get $ALLOCATE) (i32.const 0)))
  (i32.load (global.get $STATE)))

;; Replaces the integer on top with a function that calls the host function of that number.
(func (export "makeHostFunction") (param $L i32)
  (call $lua_pushcclosure (local.get $L) (global.get $HOST_FUNCTION) (i32.const 1)))

;; The host answers with its number of results, or with -1 to raise the value on top.
(func $host_function (param $L i32) (result i32)
  (local $function i32)
  (local $results i32)
  (local.set $function (i32.load (i32.load offset=20 (local.get $L))))
  (local.set $results
    (call $call_host
      (i32.load offset=16 (i32.load (local.get $function)))
      (i32.sub (i32.shr_u (i32.sub (call $top (local.get $L)) (local.get $function)) (i32.const 4)) (i32.const 1))))
  (if (i32.lt_s (local.get $results) (i32.const 0)) (then (drop (call $lua_error (local.get $L)))))
  (local.get $results))

(func (export "call") (param $L i32) (param $arguments i32) (param $results i32)
  (global.set $steps_left (global.get $STEPS_PER_CHECK))
  (call $lua_callk (local.get $L) (local.get $arguments) (local.get $results) (i32.const 0) (i32.const 0)))

;; The body of a protected call, which Emscripten runs through JavaScript to catch its longjmp.
(func (export "callPointer") (param $pointer i32) (param $first i32) (param $second i32)
  (call_indirect (param i32 i32) (local.get $first) (local.get $second) (local.get $pointer)))
