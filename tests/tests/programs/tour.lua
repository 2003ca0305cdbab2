-- Visits the parts of Lua that hand heap memory to the C library or jump across frames, with a few
-- megabytes alive. Nothing printed depends on an address or on the order of a hash table.
math.randomseed(7)

local function digest(text)
  local sum = 0
  for i = 1, #text do sum = (sum * 31 + text:byte(i)) & 0xffffffff end
  return sum
end

local function tree(depth)
  return depth == 0 and {} or { tree(depth - 1), tree(depth - 1) }
end
local function count(node)
  return node[1] and 1 + count(node[1]) + count(node[2]) or 1
end
local kept = tree(13)

local words, places = {}, {}
for i = 1, 4000 do
  words[i] = ("%x-%5.2f-%s"):format(math.random(1 << 30), i / 7, ("ab"):rep(i % 40))
  places[words[i]] = i
end
table.sort(words)
local text = table.concat(words, "\n")
print("strings", #text, digest(text), places[words[2000]], text:find("abab\n7", 1, true))
print("patterns", digest((text:gsub("(%x+)%-", "<%1>"))), tonumber("0x1p" .. #words % 9), 1e15 / 3)
print("packing", string.unpack("<i8dz", string.pack("<i8dz", -5, 0.25, words[1])))

local name = os.tmpname()
local file = assert(io.open(name, "w+"))
file:write(12.5, " ", text):seek("set")
print("files", file:read("n"), file:read(1), file:read("l"), digest(file:read("a")))
file:close()
print("names", os.rename(name, name .. "x"), os.remove(name .. "x"), os.date("!%Y-%m-%d", 86400))

local threads = {}
for i = 1, 200 do
  threads[i] = coroutine.wrap(function()
    for step = 1, 3 do
      coroutine.yield(select(2, pcall(error, { value = i * step })).value)
    end
  end)
end
local total = 0
for _ = 1, 3 do
  for _, resume in ipairs(threads) do total = total + resume() end
end
print("coroutines", total, pcall(string.rep))
print("chunks", load(string.dump(load("return #..., 2^0.5")))(text), load("x = = 1"))

for _, mode in ipairs { "generational", "incremental" } do
  collectgarbage(mode)
  local finalised = 0
  for _ = 1, 20 do setmetatable(tree(8), { __gc = function() finalised = finalised + 1 end }) end
  collectgarbage()
  print(mode, finalised, count(kept))
end
print("done")
