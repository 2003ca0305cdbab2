; heap: [{"store": "direct", "least": 0, "most": 9223372036854775807}]

; An address in a direct store never indexes the TLB, here or in a slow path.
; CHECK-LABEL: @load(
; CHECK-NOT:   @ringfort.thread
; CHECK:       call ptr @__ringfort_load(
; CHECK-NOT:   @ringfort.thread
; CHECK:       @__ringfort_thread()
define i32 @load(ptr %p) {
  %value = load i32, ptr %p
  ret i32 %value
}
