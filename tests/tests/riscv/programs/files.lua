-- Files, time and memory from Lua. It needs an empty current folder.
local file = assert(io.open("numbers", "w+"))
for n = 1, 5000 do file:write(n, " ", math.sqrt(n), "\n") end
print(file:seek("end"), file:seek("set", 1000), file:read("l"), file:close())
local sum = 0
for n, root in io.lines("numbers", "n", "n") do sum = sum + n * root end
print(sum, os.rename("numbers", "moved"), io.open("numbers"))
print(os.remove("moved"), os.remove("moved"))
print(io.tmpfile():write(("x"):rep(3000000)):seek("cur"))
print(os.date("!%F", 86400 * 365), os.time() > 1700000000, os.clock() >= 0, io.read("a"))
error("the end")
